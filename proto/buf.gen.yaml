version: v2
plugins:
  - local: protoc-gen-go
    out: ..
    opt: module=github.com/ebb-scheduler/ebb
  - local: protoc-gen-go-grpc
    out: ..
    opt: module=github.com/ebb-scheduler/ebb
  - local: protoc-gen-grpc-gateway
    out: ..
    strategy: all
    opt: [module=github.com/ebb-scheduler/ebb, grpc_api_configuration=routes.yaml]
  - local: protoc-gen-openapiv2
    out: .
    strategy: all
    types: [ebb.v1.EbbService]
    opt:
      - grpc_api_configuration=routes.yaml
      - allow_merge=true
      - merge_file_name=ebb
      - json_names_for_fields=false
