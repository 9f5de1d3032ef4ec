# The REST form of ebb.v1.EbbService.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: ebb.v1.EbbService.SubmitJob, post: /v1/jobs, body: "*"}
    - {selector: ebb.v1.EbbService.ListJobs, get: /v1/jobs}
    - {selector: ebb.v1.EbbService.GetJob, get: "/v1/jobs/{id}"}
    - {selector: ebb.v1.EbbService.WaitJob, get: "/v1/jobs/{id}:wait"}
    - {selector: ebb.v1.EbbService.CancelJob, post: "/v1/jobs/{id}:cancel", body: "*"}
    - {selector: ebb.v1.EbbService.ReadOutput, get: "/v1/jobs/{id}/output"}
    - {selector: ebb.v1.EbbService.ListNodes, get: /v1/nodes}
    - {selector: ebb.v1.EbbService.GetQuota, get: /v1/quota}
    - {selector: ebb.v1.EbbService.GetForecast, get: /v1/forecast}
    - {selector: ebb.v1.EbbService.GetUsage, get: /v1/usage}
    - {selector: ebb.v1.EbbService.ReadEvents, get: /v1/events}
    - {selector: ebb.v1.EbbService.ApplyConfig, post: "/v1/config:apply", body: "*"}
