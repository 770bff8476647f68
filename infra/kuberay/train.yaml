# Trains on four pods of eight GPUs. The claim pagefork-data must be ReadWriteMany.
# As it stands, NCCL goes between pods over TCP. For InfiniBand or RoCE, swap in the two lines that are marked RDMA.
# They need an RDMA device plugin, whose name for the resource may differ, and a namespace that allows IPC_LOCK.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pagefork-train
spec:
  entrypoint: pagefork train qwen3-vl-2b --dataset /data/pages --output /data/run --workers 32
  backoffLimit: 3  # a new cluster resumes the work
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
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
              volumeMounts: [{name: data, mountPath: /data}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: worker
                image: pagefork-gpu
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                # RDMA: securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [IPC_LOCK]}}
                resources:
                  limits: {cpu: "64", memory: 512Gi, nvidia.com/gpu: "8"}
                  # RDMA: limits: {cpu: "64", memory: 512Gi, nvidia.com/gpu: "8", rdma/rdma_shared_device_a: "1"}
                volumeMounts: [{name: data, mountPath: /data}]
            volumes: [{name: data, persistentVolumeClaim: {claimName: pagefork-data}}]
