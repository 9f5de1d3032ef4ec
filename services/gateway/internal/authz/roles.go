package authz

import (
	"slices"

	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

const (
	admin   = event.RoleAdmin
	manager = event.RoleManager
	member  = event.RoleMember
	billing = event.RoleBilling
	auditor = event.RoleAuditor
)

var (
	admins          = []event.Role{admin}
	managers        = []event.Role{admin, manager}
	submitters      = []event.Role{admin, manager, member}
	jobReaders      = []event.Role{admin, manager, member, auditor}
	invoiceReaders  = []event.Role{admin, manager, billing, auditor}
	bookkeepers     = []event.Role{admin, billing}
	bookReaders     = []event.Role{admin, billing, auditor}
	auditors        = []event.Role{admin, auditor}
	users           = []event.Role{admin, manager, member, billing, auditor}
	nodes           = []event.Role{event.RoleNode}
	bridges         = []event.Role{event.RoleBridge, admin}
	nodesAndBridges = []event.Role{event.RoleNode, event.RoleBridge, admin}
	everyone        = []event.Role{admin, manager, member, billing, auditor, event.RoleNode, event.RoleBridge}
)

// MayCall reports whether a role may call a route at all.
func MayCall(role ebbv1.Role, method string) bool {
	return slices.Contains(rules[method], event.Role(role))
}

// openToJobs are the routes that a job's own token may call, which are those that Slurm's commands need.
var openToJobs = []string{
	ebbv1.EbbService_SubmitJob_FullMethodName,
	ebbv1.EbbService_GetJob_FullMethodName,
	ebbv1.EbbService_ExplainJob_FullMethodName,
	ebbv1.EbbService_ListJobs_FullMethodName,
	ebbv1.EbbService_WaitJob_FullMethodName,
	ebbv1.EbbService_CancelJob_FullMethodName,
	ebbv1.EbbService_HoldJob_FullMethodName,
	ebbv1.EbbService_ReleaseJob_FullMethodName,
	ebbv1.EbbService_UpdateJob_FullMethodName,
	ebbv1.EbbService_RequeueJob_FullMethodName,
	ebbv1.EbbService_OpenSession_FullMethodName,
	ebbv1.EbbService_ListNodes_FullMethodName,
	ebbv1.EbbService_GetNode_FullMethodName,
	ebbv1.EbbService_ListPartitions_FullMethodName,
	ebbv1.EbbService_GetIdentity_FullMethodName,
	ebbv1.EbbService_GetConfig_FullMethodName,
}

// rules says which roles may call each route. A route that is not here is closed to all.
var rules = map[string][]event.Role{
	// These show and touch only the work that Caller.RightTo allows. Billing may look up any job, but not what it runs.
	ebbv1.EbbService_GetJob_FullMethodName:     users,
	ebbv1.EbbService_ExplainJob_FullMethodName: jobReaders,
	ebbv1.EbbService_ListJobs_FullMethodName:   jobReaders,
	ebbv1.EbbService_WaitJob_FullMethodName:    jobReaders,
	ebbv1.EbbService_GetStory_FullMethodName:   users,
	ebbv1.EbbService_CancelJob_FullMethodName:  submitters,
	ebbv1.EbbService_RequeueJob_FullMethodName: submitters,
	ebbv1.EbbService_HoldJob_FullMethodName:    submitters,
	ebbv1.EbbService_ReleaseJob_FullMethodName: submitters,
	ebbv1.EbbService_UpdateJob_FullMethodName:  submitters,
	ebbv1.EbbService_ReadOutput_FullMethodName: submitters,

	// This reaches only the caller's own jobs, or any for an admin.
	ebbv1.EbbService_OpenSession_FullMethodName: submitters,

	// These leave out what is not the caller's to see.
	ebbv1.EbbService_ReadEvents_FullMethodName:  users,
	ebbv1.EbbService_ListEvents_FullMethodName:  users,
	ebbv1.EbbService_GetUsage_FullMethodName:    users,
	ebbv1.EbbService_GetShares_FullMethodName:   users,
	ebbv1.EbbService_GetForecast_FullMethodName: users,
	ebbv1.EbbService_GetConfig_FullMethodName:   users,

	// These show only the invoices that Caller.ReadsInvoicesOf allows.
	ebbv1.EbbService_ListInvoices_FullMethodName: invoiceReaders,
	ebbv1.EbbService_GetInvoice_FullMethodName:   invoiceReaders,
	ebbv1.EbbService_ListCharges_FullMethodName:  invoiceReaders,

	ebbv1.EbbService_CloseInvoices_FullMethodName: bookkeepers,
	ebbv1.EbbService_CreditInvoice_FullMethodName: bookkeepers,

	// Placement holds these to the budgets' members and managers.
	ebbv1.EbbService_SubmitJob_FullMethodName:   submitters,
	ebbv1.EbbService_ApplyConfig_FullMethodName: managers,

	ebbv1.EbbService_ListNodes_FullMethodName:       users,
	ebbv1.EbbService_ListPartitions_FullMethodName:  users,
	ebbv1.EbbService_GetNode_FullMethodName:         users,
	ebbv1.EbbService_GetQuota_FullMethodName:        users,
	ebbv1.EbbService_GetMetrics_FullMethodName:      users,
	ebbv1.EbbService_DrainNode_FullMethodName:       admins,
	ebbv1.EbbService_ResumeNode_FullMethodName:      admins,
	ebbv1.EbbService_DeclareNodeLost_FullMethodName: admins,
	ebbv1.EbbService_RemoveNode_FullMethodName:      admins,

	ebbv1.EbbService_ListReservations_FullMethodName:  users,
	ebbv1.EbbService_CreateReservation_FullMethodName: admins,
	ebbv1.EbbService_DeleteReservation_FullMethodName: admins,

	ebbv1.EbbService_ImportDemand_FullMethodName: admins,

	ebbv1.EbbService_GetSpotHistory_FullMethodName: users,

	// A link carries the caller's own token, and so gives nothing that the caller lacks.
	ebbv1.EbbService_CreateConsoleLink_FullMethodName: users,

	// Only an admin makes tokens for others. A user's own never outlasts the token that it is made with.
	ebbv1.EbbService_CreateToken_FullMethodName: users,
	// These reach only the tokens that Caller.Lists and Revokes allow.
	ebbv1.EbbService_ListTokens_FullMethodName:   users,
	ebbv1.EbbService_RevokeToken_FullMethodName:  users,
	ebbv1.EbbService_RevokeTokens_FullMethodName: users,

	ebbv1.EbbService_GetNotifications_FullMethodName: users,
	ebbv1.EbbService_SetNotifications_FullMethodName: users,

	ebbv1.EbbService_GetIdentity_FullMethodName:     everyone,
	ebbv1.EbbService_ListUsers_FullMethodName:       auditors,
	ebbv1.EbbService_ExportLog_FullMethodName:       auditors,
	ebbv1.EbbService_CompareLedger_FullMethodName:   bookReaders,
	ebbv1.EbbService_VerifyLog_FullMethodName:       bookReaders,
	ebbv1.EbbService_GetClusterState_FullMethodName: auditors,
	ebbv1.EbbService_RebuildLedger_FullMethodName:   admins,

	// Unlike an export, a backup holds secrets.
	ebbv1.EbbService_CreateBackup_FullMethodName: admins,

	ebbv1.EbbService_ListDestinations_FullMethodName:  bookReaders,
	ebbv1.EbbService_ListDeliveries_FullMethodName:    bookReaders,
	ebbv1.EbbService_ResendDeliveries_FullMethodName:  bookkeepers,
	ebbv1.EbbService_CreateDestination_FullMethodName: admins,
	ebbv1.EbbService_UpdateDestination_FullMethodName: admins,
	ebbv1.EbbService_DeleteDestination_FullMethodName: admins,
	ebbv1.EbbService_DismissDeliveries_FullMethodName: admins,
	ebbv1.EbbService_PauseDeliveries_FullMethodName:   admins,
	ebbv1.EbbService_ResumeDeliveries_FullMethodName:  admins,

	// A node's token speaks for that node alone, and a bridge's for that bridge's nodes and workloads. An admin may act
	// as any bridge.
	ebbv1.AgentService_Attend_FullMethodName:        nodes,
	ebbv1.AgentService_SaveOutput_FullMethodName:    nodesAndBridges,
	ebbv1.AgentService_AwaitSessions_FullMethodName: nodesAndBridges,
	ebbv1.AgentService_ServeSession_FullMethodName:  nodesAndBridges,

	ebbv1.BridgeService_FollowBridge_FullMethodName:    bridges,
	ebbv1.BridgeService_ReportNodes_FullMethodName:     bridges,
	ebbv1.BridgeService_ForgetNode_FullMethodName:      bridges,
	ebbv1.BridgeService_SubmitWorkload_FullMethodName:  bridges,
	ebbv1.BridgeService_GetWorkload_FullMethodName:     bridges,
	ebbv1.BridgeService_ExplainWorkload_FullMethodName: bridges,
	ebbv1.BridgeService_SetEligibility_FullMethodName:  bridges,
	ebbv1.BridgeService_CancelWorkload_FullMethodName:  bridges,

	reflectionv1.ServerReflection_ServerReflectionInfo_FullMethodName:      users,
	reflectionv1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: users,
}
