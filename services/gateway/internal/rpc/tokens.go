package rpc

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// tokens creates, lists and revokes API tokens.
type tokens struct {
	view     *view.Tokens
	commands *command.Sender
}

// A holderRequest names a user, a node or a bridge.
type holderRequest interface {
	GetUser() string
	GetNode() string
	GetBridge() string
}

// holderOf checks such a request, and returns the name.
func holderOf(r holderRequest) (string, error) {
	user, node, bridge := r.GetUser(), r.GetNode(), r.GetBridge()
	switch {
	case user != "" && node != "":
		return "", apierror.Invalid("user is given with node, expected one or the other")
	case bridge != "" && user+node != "":
		return "", apierror.Invalid("bridge is given with user or node, expected one of them")
	case redact.HasToken(user + node + bridge): // it must reach neither the log nor the error
		return "", apierror.Invalid("the name looks like a token, expected a user's or a node's")
	case node != "":
		if err := work.NodeName(node).Check(); err != nil {
			return "", apierror.Invalid("node is %.140q, %v", node, err)
		}
		return node, nil
	case bridge != "":
		if _, err := work.ParseBridge(bridge); err != nil {
			return "", apierror.Invalid("bridge is %.40q, %v", bridge, err)
		}
		return bridge, nil
	}
	if _, err := config.ParseUser(user); err != nil {
		return "", apierror.Invalid("user is %.140q, %v", user, err)
	}
	return user, nil
}

func roleOf(r *ebbv1.CreateTokenRequest) (event.Role, error) {
	usual := ebbv1.Role_ROLE_MEMBER
	if r.GetNode() != "" {
		usual = ebbv1.Role_ROLE_NODE
	} else if r.GetBridge() != "" {
		usual = ebbv1.Role_ROLE_BRIDGE
	}
	role := cmp.Or(r.GetRole(), usual)
	if ebbv1.Role_name[int32(role)] == "" ||
		(role != usual && (event.Role(role).OfMachine() || event.Role(usual).OfMachine())) {
		return 0, apierror.Invalid(
			"role is %s, expected ROLE_NODE for a node, ROLE_BRIDGE for a bridge, or another role for a user", role)
	}
	return event.Role(role), nil
}

// expiryOf returns the zero time for never. That is usual for a node, whose jobs would end with its token.
func expiryOf(r *ebbv1.CreateTokenRequest, now time.Time) (time.Time, error) {
	switch lifetime := r.GetLifetime().AsDuration(); {
	case r.GetLifetime() == nil && (r.GetNeverExpires() || r.GetNode()+r.GetBridge() != ""):
		return time.Time{}, nil
	case r.GetLifetime() == nil:
		return now.Add(authn.UsualLifetime), nil
	case r.GetNeverExpires():
		return time.Time{}, apierror.Invalid("lifetime is given with never_expires, expected one or the other")
	case lifetime <= 0 || lifetime > unit.MaxDuration:
		return time.Time{}, apierror.Invalid("lifetime is %s, expected a duration above zero and of at most %s",
			unit.FormatDuration(lifetime), unit.FormatDuration(unit.MaxDuration))
	default:
		return now.Add(lifetime), nil
	}
}

// CreateToken implements ebb.v1.EbbService. The secret goes to the caller and nowhere else.
func (s *tokens) CreateToken(ctx context.Context, r *ebbv1.CreateTokenRequest) (*ebbv1.Token, error) {
	caller := authn.GrantOf(ctx)
	if r.GetUser()+r.GetNode()+r.GetBridge() == "" {
		r.User = caller.Subject
	}
	if r.GetUser() == caller.Subject && !caller.Role.Includes(event.RoleMember) {
		r.Role = cmp.Or(r.GetRole(), ebbv1.Role(caller.Role))
	}
	holder, errHolder := holderOf(r)
	role, errRole := roleOf(r)
	expiry, errExpiry := expiryOf(r, time.Now())
	if err := cmp.Or(errHolder, errRole, errExpiry); err != nil {
		return nil, err
	}
	secret := authn.NewToken()
	granted := event.TokenGranted{Hash: secret.Hash(), Subject: holder, Role: role, ExpiresAt: expiry}
	if err := limitTo(caller, &granted, r.GetLifetime() != nil || r.GetNeverExpires()); err != nil {
		return nil, err
	}
	command := &busv1.Command{Kind: &busv1.Command_Grant{Grant: codec.EncodeGrant(granted)}}
	if _, err := s.commands.To(ctx, bus.Gateway, command); err != nil {
		return nil, err
	}
	token := s.view.Get(authn.IDOf(secret.Hash()))
	token.Secret = string(secret)
	return token, nil
}

// limitTo keeps a new token within the rights and the life of the token that it is made with. So nobody outlasts an
// expiry, a revocation or their removal at the identity provider by making another. Only an admin is exempt.
func limitTo(parent authn.Grant, token *event.TokenGranted, expiryIsChosen bool) error {
	own := token.Subject == parent.Subject && !token.Role.OfMachine()
	switch {
	case parent.Role == event.RoleAdmin && (!own || !parent.FromSignOn):
		return nil
	case !own:
		return status.Errorf(codes.PermissionDenied,
			"%s may create only their own tokens; creating a token for someone else needs the role admin",
			parent.Subject)
	case !parent.Role.Includes(token.Role):
		return status.Errorf(codes.PermissionDenied, "a token with the role %s cannot create one with the role %s",
			show.Word(ebbv1.Role(parent.Role)), show.Word(ebbv1.Role(token.Role)))
	}
	token.Parent, token.FromSignOn = string(authn.IDOf(parent.Hash)), parent.FromSignOn
	if limit := unit.Earlier(token.ExpiresAt, parent.ExpiresAt); !limit.Equal(token.ExpiresAt) {
		if expiryIsChosen {
			return apierror.Invalid("the new token cannot outlast the one that you are using, which expires at %s",
				limit.UTC().Format(time.RFC3339))
		}
		token.ExpiresAt = limit
	}
	return nil
}

// ListTokens implements ebb.v1.EbbService.
func (s *tokens) ListTokens(ctx context.Context, r *ebbv1.ListTokensRequest) (*ebbv1.ListTokensResponse, error) {
	size, from, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	if err := syncView(ctx, s.view); err != nil {
		return nil, err
	}
	tokens, next := s.view.List(authz.CallerOf(ctx), int(from), size, time.Now())
	response := &ebbv1.ListTokensResponse{Tokens: tokens}
	if next != 0 {
		response.NextPageToken = strconv.Itoa(next)
	}
	return response, nil
}

// RevokeToken implements ebb.v1.EbbService.
func (s *tokens) RevokeToken(ctx context.Context, r *ebbv1.RevokeTokenRequest) (*ebbv1.Token, error) {
	if _, err := s.commands.To(ctx, bus.Gateway, &busv1.Command{Kind: &busv1.Command_Revoke{Revoke: r}}); err != nil {
		return nil, err
	}
	return s.view.Get(authn.ID(r.GetId())), nil
}

// RevokeTokens implements ebb.v1.EbbService.
func (s *tokens) RevokeTokens(ctx context.Context, r *ebbv1.RevokeTokensRequest) (*ebbv1.RevokeTokensResponse, error) {
	if _, err := holderOf(r); err != nil {
		return nil, err
	}
	reply, err := s.commands.To(ctx, bus.Gateway, &busv1.Command{Kind: &busv1.Command_RevokeAll{RevokeAll: r}})
	return reply.GetRevoked(), err
}
