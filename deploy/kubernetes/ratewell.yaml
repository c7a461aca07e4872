# Two replicas in place of envoyproxy/ratelimit, on its usual ports. Set the image, and create the
# secret: kubectl create secret generic ratewell --from-literal=RATEWELL_STORE=redis://...
# In ../envoy/rate-limit.yaml, name the Service: ratewell.NAMESPACE.svc.cluster.local.

apiVersion: v1
kind: ConfigMap
metadata:
  name: ratewell-config
data:
  edge.yaml: |
    domain: edge
    descriptors:
      - key: remote_address
        rate_limit: {unit: minute, requests_per_unit: 100}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ratewell
spec:
  replicas: 2
  # An old pod stays until Envoy has found the new one, which DNS may hide for 30s.
  minReadySeconds: 40
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: ratewell}
  template:
    metadata:
      labels: {app: ratewell}
    spec:
      # Kubernetes would set RATEWELL_* variables of its own, for the Service below.
      enableServiceLinks: false
      containers:
        - name: ratewell
          image: ratewell
          args:
            - serve
            - --envoy-config=/etc/ratewell/config
            - --http=0.0.0.0:8080
            - --grpc=0.0.0.0:8081
            # Time for Envoy's health checks, or a Service, to drop a pod that is stopping.
            - --stop-delay=5s
            - --threads=2
            - --max-memory=256MiB
            - --log-format=json
          env:
            - name: RATEWELL_STORE
              valueFrom:
                secretKeyRef: {name: ratewell, key: RATEWELL_STORE}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 8081}
          readinessProbe:
            grpc: {port: 8081, service: ratelimit}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            # Without subPath, so that changes to the ConfigMap arrive.
            - {name: config, mountPath: /etc/ratewell/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: ratewell-config}
---
apiVersion: v1
kind: Service
metadata:
  name: ratewell
spec:
  # Headless, so that Envoy spreads calls over the replicas.
  clusterIP: None
  selector: {app: ratewell}
  ports:
    - {name: http, port: 8080}
    - {name: grpc, port: 8081, appProtocol: grpc}
