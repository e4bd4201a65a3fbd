# Two replicas: one owns each task and the other stands by. Build the image from the Dockerfile, and
# create the secret with the keys kafka-password, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streameval
data:
  streameval.toml: |
    state = "s3://my-bucket/streameval"

    [kafka]
    brokers = "kafka:9093"

    [kafka.properties]
    "security.protocol" = "SASL_SSL"
    "sasl.mechanism" = "SCRAM-SHA-512"
    "sasl.username" = "streameval"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streameval
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: streameval }
  template:
    metadata:
      labels: { app.kubernetes.io/name: streameval }
    spec:
      # Time to store the last checkpoint.
      terminationGracePeriodSeconds: 130
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: streameval
          image: streameval:0.1.0
          args: [run, --config, /etc/streameval/streameval.toml]
          ports:
            - { name: http, containerPort: 9464 }
          env:
            - { name: AWS_REGION, value: us-east-1 }
            - name: STREAMEVAL_KAFKA__PROPERTIES__SASL_PASSWORD
              valueFrom:
                secretKeyRef: { name: streameval, key: kafka-password }
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: streameval, key: AWS_ACCESS_KEY_ID }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: streameval, key: AWS_SECRET_ACCESS_KEY }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 2Gi }
            # max_memory defaults to three quarters of this.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/streameval, readOnly: true }
            - { name: spool, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: streameval } }
        # Holds the ids beyond max_memory, up to twice max_disk, and each checkpoint until it is uploaded.
        - { name: spool, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: streameval
  labels: { app.kubernetes.io/name: streameval }
spec:
  clusterIP: None
  # A replica that is catching up must still be scraped, to say so.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: streameval }
  ports:
    - { name: http, port: 9464, targetPort: http }
---
# The job takes the Service's name, which is the one that the rules expect.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: streameval
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: streameval }
  endpoints:
    - { port: http, interval: 15s }
