# Serves a model inside the Kubernetes cluster, on one to eight GPUs. First:
#   kubectl create secret generic pagefork --from-file=api-key
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: pagefork
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: pagefork
        import_path: pagefork.pipelines.serve:application
        args:
          model: /data/run/model
          replicas: "1:8"
          device: cuda
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: head
              image: pagefork-gpu
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              env: [{name: PAGEFORK_API_KEY, valueFrom: {secretKeyRef: {name: pagefork, key: api-key}}}]
              volumeMounts: [{name: data, mountPath: /data}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: worker
                image: pagefork-gpu
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                resources:
                  limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
                env: [{name: PAGEFORK_API_KEY, valueFrom: {secretKeyRef: {name: pagefork, key: api-key}}}]
                volumeMounts: [{name: data, mountPath: /data}]
            volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
