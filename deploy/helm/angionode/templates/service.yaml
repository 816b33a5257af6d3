apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    app.kubernetes.io/name: angionode
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    app.kubernetes.io/component: serve
  ports:
    - {name: dicom, port: 11112, targetPort: dicom}
    - {name: http, port: 8080, targetPort: http}
