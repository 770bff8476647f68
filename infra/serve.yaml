# For Ray Serve's own tools: `serve deploy infra/serve.yaml`. PAGEFORK_API_KEY must be set where the head node started.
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
