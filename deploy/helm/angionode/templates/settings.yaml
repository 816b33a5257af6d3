apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  angionode.toml: {{ .Values.settings | toJson }}
