{{- if not .Values.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name | quote }}
  annotations:
    helm.sh/resource-policy: keep # it may hold results that are not yet delivered
spec:
  accessModes: [{{ if .Values.workers }}ReadWriteMany{{ else }}ReadWriteOnce{{ end }}]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.storage.size }}
{{- end }}
