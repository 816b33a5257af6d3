{{- if and .Values.workers (not .Values.secretName) }}
{{- fail "workers need secretName: a Secret with ANGIONODE_DATABASE" }}
{{- end }}
{{- range $command, $replicas := dict "serve" 1 "worker" (int .Values.workers) }}
{{- if $replicas }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ $command }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: Recreate # a data folder has one node, and its workers have the node's version
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: angionode
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      app.kubernetes.io/component: {{ $command }}
  template:
    metadata:
      labels: *labels
      annotations:
        checksum/settings: {{ .Values.settings | sha256sum }}
    spec:
      enableServiceLinks: false # a Service named angionode would set ANGIONODE_PORT
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      {{- if .Values.runtimeClassName }}
      runtimeClassName: {{ .Values.runtimeClassName | quote }}
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: angionode
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [{{ $command }}, --config, /etc/angionode/angionode.toml]
          env:
            - {name: ANGIONODE_HOST, value: 0.0.0.0}
            - {name: ANGIONODE_PORT, value: "11112"}
            - {name: ANGIONODE_HTTP_PORT, value: "8080"}
            - {name: ANGIONODE_DATA_DIR, value: /var/lib/angionode/data}
            {{- if .Values.tlsSecretName }}
            - {name: ANGIONODE_TLS__CERTIFICATE, value: /etc/angionode-tls/tls.crt}
            - {name: ANGIONODE_TLS__KEY, value: /etc/angionode-tls/tls.key}
            - {name: ANGIONODE_TLS__LISTEN, value: "true"}
            {{- end }}
          {{- if .Values.secretName }}
          envFrom:
            - secretRef: {name: {{ .Values.secretName | quote }}}
          {{- end }}
          {{- if eq $command "serve" }}
          {{- $scheme := .Values.tlsSecretName | empty | ternary "HTTP" "HTTPS" }}
          ports:
            - {name: dicom, containerPort: 11112}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          {{- else }}
          livenessProbe:
            exec: {command: [angionode, health, --config, /etc/angionode/angionode.toml]}
            initialDelaySeconds: 120
            periodSeconds: 30
            timeoutSeconds: 20
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/angionode}
            - {name: settings, mountPath: /etc/angionode}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/angionode-tls}
            {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ .Values.storage.existingClaim | default .Release.Name | quote }}}
        - name: settings
          configMap: {name: {{ .Release.Name | quote }}}
        - name: tmp
          emptyDir: {}
        {{- if .Values.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ .Values.tlsSecretName | quote }}, defaultMode: 288}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
