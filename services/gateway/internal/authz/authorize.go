package authz

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// CallerOf returns who is making a call that has been authenticated.
func CallerOf(ctx context.Context) Caller { return HolderOf(authn.GrantOf(ctx)) }

// IsAgentMethod reports whether a gRPC method is for agents or bridges rather than for users.
func IsAgentMethod(method string) bool {
	return strings.HasPrefix(method, "/ebb.v1.AgentService/") || strings.HasPrefix(method, "/ebb.v1.BridgeService/")
}

// NeedsNoToken reports whether a gRPC method is one of those with which a user gets a token.
func NeedsNoToken(method string) bool { return strings.HasPrefix(method, "/ebb.v1.SignOnService/") }

// Managers knows whom the config lists as the managers of budgets.
type Managers interface {
	ListedAsManager(user string, budget work.BudgetID) bool
	ListedAsAnyManager(user string) bool
}

// An Authorizer refuses the calls that the caller's role may not make.
type Authorizer struct{ Managers Managers }

// Unary is the gRPC interceptor that authorizes single calls.
func (a Authorizer) Unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	if err := a.check(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

// Stream is the gRPC interceptor that authorizes streams.
func (a Authorizer) Stream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	if err := a.check(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handle(service, stream)
}

// CheckWholeLog refuses a caller who may not read the log unredacted.
func CheckWholeLog(c Caller) error {
	if c.SeesAll() {
		return nil
	}
	return status.Errorf(codes.PermissionDenied,
		"%s's token has the role %s, but the whole log needs the role %s",
		c.Name, roleNames(c.Role), roleNames(auditors...))
}

// CheckForce refuses a caller who may not take a job's notice away.
func CheckForce(c Caller) error {
	if c.Role == event.RoleAdmin {
		return nil
	}
	return status.Errorf(codes.PermissionDenied,
		"%s's token has the role %s, but cancelling a job without notice needs the role admin", c.Name, roleNames(c.Role))
}

// CheckNode refuses a call about a node that is made with neither that node's token nor its bridge's.
func CheckNode(ctx context.Context, node string, bridge work.Bridge) error {
	switch c := CallerOf(ctx); {
	case bridge != work.NoBridge:
		return CheckBridge(ctx, string(bridge))
	case c.Role != event.RoleNode:
		return status.Errorf(codes.PermissionDenied, "node %.70q has no bridge, so this needs its own token", node)
	case c.Name != node:
		return status.Errorf(codes.PermissionDenied,
			"the token is for node %s, not %.70q; ebb agent takes its name from --name", c.Name, node)
	}
	return nil
}

// CheckBridge refuses a call for a bridge that is made with neither that bridge's token nor an admin's.
func CheckBridge(ctx context.Context, bridge string) error {
	if _, err := work.ParseBridge(bridge); err != nil {
		return status.Errorf(codes.InvalidArgument, "bridge is %.40q, %v", bridge, err)
	}
	if c := CallerOf(ctx); c.Role != event.RoleAdmin && c != (Caller{Name: bridge, Role: event.RoleBridge}) {
		return status.Errorf(codes.PermissionDenied,
			"the token is for the %s %s, not for the bridge %s", roleNames(c.Role), c.Name, bridge)
	}
	return nil
}

func (a Authorizer) check(ctx context.Context, method string) error {
	if job := authn.GrantOf(ctx).Job; job != 0 && !slices.Contains(openToJobs, method) {
		return status.Errorf(codes.PermissionDenied, "the token of job %d is only for Slurm's commands", job)
	}
	return a.checkRole(CallerOf(ctx), rules[method])
}

func (a Authorizer) checkRole(c Caller, needed []event.Role) error {
	var more string
	switch {
	case slices.Contains(needed, c.Role):
		return nil
	case slices.Equal(needed, nodes):
		more = "; create a node token with ebb token create --node NAME"
	case slices.Equal(needed, bridges):
		more = "; create a bridge token with ebb token create --bridge NAME"
	case c.Role == event.RoleMember && slices.Contains(needed, event.RoleManager) &&
		!a.Managers.ListedAsAnyManager(c.Name):
		more = "; also, no budget lists this user as a manager"
	}
	return status.Errorf(codes.PermissionDenied, "%s's token has the role %s, but this needs the role %s%s",
		c.Name, roleNames(c.Role), roleNames(needed...), more)
}

// WhyNotManager says which of the two things that managing a budget needs a caller lacks.
func WhyNotManager(config Managers, c Caller, budget work.BudgetID) string {
	switch {
	case c.Role == event.RoleManager:
		return "the config does not list " + c.Name + " as a manager"
	case config.ListedAsManager(c.Name, budget):
		return "the config lists " + c.Name + " as a manager, but this token has the role " +
			roleNames(c.Role) + ", not manager"
	}
	return "the config does not list " + c.Name + " as a manager, and this token has the role " + roleNames(c.Role)
}

func roleNames(roles ...event.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = strings.ToLower(strings.TrimPrefix(ebbv1.Role(role).String(), "ROLE_"))
	}
	return strings.Join(names, " or ")
}
