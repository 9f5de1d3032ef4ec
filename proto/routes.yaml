# The REST form of ebb.v1.EbbService.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: ebb.v1.EbbService.SubmitJob, post: /v1/jobs, body: "*"}
    - {selector: ebb.v1.EbbService.ListJobs, get: /v1/jobs}
    - {selector: ebb.v1.EbbService.GetJob, get: "/v1/jobs/{id}"}
    - {selector: ebb.v1.EbbService.ExplainJob, get: "/v1/jobs/{id}:explain"}
    - {selector: ebb.v1.EbbService.WaitJob, get: "/v1/jobs/{id}:wait"}
    - {selector: ebb.v1.EbbService.CancelJob, post: "/v1/jobs/{id}:cancel", body: "*"}
    - {selector: ebb.v1.EbbService.RequeueJob, post: "/v1/jobs/{id}:requeue", body: "*"}
    - {selector: ebb.v1.EbbService.HoldJob, post: "/v1/jobs/{id}:hold", body: "*"}
    - {selector: ebb.v1.EbbService.ReleaseJob, post: "/v1/jobs/{id}:release", body: "*"}
    - {selector: ebb.v1.EbbService.UpdateJob, patch: "/v1/jobs/{id}", body: "*"}
    - {selector: ebb.v1.EbbService.ReadOutput, get: "/v1/jobs/{id}/output"}
    - {selector: ebb.v1.EbbService.ListNodes, get: /v1/nodes}
    - {selector: ebb.v1.EbbService.ListPartitions, get: /v1/partitions}
    - {selector: ebb.v1.EbbService.GetNode, get: "/v1/nodes/{name}"}
    - {selector: ebb.v1.EbbService.DrainNode, post: "/v1/nodes/{name}:drain", body: "*"}
    - {selector: ebb.v1.EbbService.ResumeNode, post: "/v1/nodes/{name}:resume", body: "*"}
    - {selector: ebb.v1.EbbService.DeclareNodeLost, post: "/v1/nodes/{name}:declareLost", body: "*"}
    - {selector: ebb.v1.EbbService.RemoveNode, delete: "/v1/nodes/{name}"}
    - {selector: ebb.v1.EbbService.CreateReservation, post: /v1/reservations, body: "*"}
    - {selector: ebb.v1.EbbService.ListReservations, get: /v1/reservations}
    - {selector: ebb.v1.EbbService.DeleteReservation, delete: "/v1/reservations/{name}"}
    - {selector: ebb.v1.EbbService.GetShares, get: /v1/shares}
    - {selector: ebb.v1.EbbService.GetQuota, get: /v1/quota}
    - {selector: ebb.v1.EbbService.GetForecast, get: /v1/forecast}
    - {selector: ebb.v1.EbbService.ImportDemand, post: "/v1/demand:import", body: "*"}
    - {selector: ebb.v1.EbbService.GetSpotHistory, get: /v1/spot/history}
    - {selector: ebb.v1.EbbService.GetMetrics, get: /v1/metrics}
    - {selector: ebb.v1.EbbService.GetUsage, get: /v1/usage}
    - {selector: ebb.v1.EbbService.ListInvoices, get: /v1/invoices}
    - selector: ebb.v1.EbbService.GetInvoice
      get: "/v1/invoices/{number}"
      additional_bindings: [{get: "/v1/organizations/{organization}/invoice"}]
    - selector: ebb.v1.EbbService.ListCharges
      get: "/v1/invoices/{number}/charges"
      additional_bindings: [{get: "/v1/organizations/{organization}/invoice/charges"}]
    - {selector: ebb.v1.EbbService.CloseInvoices, post: "/v1/invoices:close", body: "*"}
    - selector: ebb.v1.EbbService.CreditInvoice
      post: "/v1/invoices/{number}:credit"
      body: "*"
      additional_bindings:
        - {post: "/v1/organizations/{organization}/invoice:credit", body: "*"}
        - {post: "/v1/charges/{charge_id}:credit", body: "*"}
    - {selector: ebb.v1.EbbService.ReadEvents, get: /v1/events}
    - {selector: ebb.v1.EbbService.ListEvents, get: "/v1/events:list"}
    - {selector: ebb.v1.EbbService.GetClusterState, get: /v1/state}
    - {selector: ebb.v1.EbbService.GetStory, get: "/v1/stories/{id}"}
    - {selector: ebb.v1.EbbService.GetConfig, get: /v1/config}
    - {selector: ebb.v1.EbbService.ApplyConfig, post: "/v1/config:apply", body: "*"}
    - {selector: ebb.v1.EbbService.CreateToken, post: /v1/tokens, body: "*"}
    - {selector: ebb.v1.EbbService.ListTokens, get: /v1/tokens}
    - {selector: ebb.v1.EbbService.RevokeToken, post: "/v1/tokens/{id}:revoke", body: "*"}
    - {selector: ebb.v1.EbbService.RevokeTokens, post: "/v1/tokens:revoke", body: "*"}
    - {selector: ebb.v1.EbbService.ListUsers, get: /v1/users}
    - {selector: ebb.v1.EbbService.GetIdentity, get: /v1/identity}
    - {selector: ebb.v1.EbbService.GetNotifications, get: /v1/notifications}
    - {selector: ebb.v1.EbbService.SetNotifications, put: /v1/notifications, body: "*"}
    - {selector: ebb.v1.EbbService.CreateConsoleLink, post: /v1/console/links, body: "*"}
    - {selector: ebb.v1.EbbService.ExportLog, get: "/v1/log:export"}
    - {selector: ebb.v1.EbbService.VerifyLog, get: "/v1/log:verify"}
    - {selector: ebb.v1.EbbService.CreateBackup, get: /v1/backup}
    - {selector: ebb.v1.EbbService.CompareLedger, get: "/v1/ledger:compare"}
    - {selector: ebb.v1.EbbService.RebuildLedger, post: "/v1/ledger:rebuild", body: "*"}
    - {selector: ebb.v1.EbbService.CreateDestination, post: /v1/destinations, body: "*"}
    - {selector: ebb.v1.EbbService.ListDestinations, get: /v1/destinations}
    - {selector: ebb.v1.EbbService.UpdateDestination, patch: "/v1/destinations/{name}", body: "*"}
    - {selector: ebb.v1.EbbService.DeleteDestination, delete: "/v1/destinations/{name}"}
    - {selector: ebb.v1.EbbService.ListDeliveries, get: /v1/deliveries}
    - {selector: ebb.v1.EbbService.ResendDeliveries, post: "/v1/deliveries:resend", body: "*"}
    - {selector: ebb.v1.EbbService.DismissDeliveries, post: "/v1/deliveries:dismiss", body: "*"}
    - {selector: ebb.v1.EbbService.PauseDeliveries, post: "/v1/deliveries:pause", body: "*"}
    - {selector: ebb.v1.EbbService.ResumeDeliveries, post: "/v1/deliveries:resume", body: "*"}
