package api

import (
	"cmp"
	"context"
	"strconv"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/bus"
	"github.com/ebb-scheduler/ebb/services/internal/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// CreateToken implements ebb.v1.EbbService. The secret goes to the caller and nowhere else.
func (s *Server) CreateToken(ctx context.Context, r *ebbv1.CreateTokenRequest) (*ebbv1.Token, error) {
	user, err := config.ParseUser(r.GetUser())
	if err != nil {
		return nil, invalid("user is %.140q, %v", r.GetUser(), err)
	}
	role := cmp.Or(r.GetRole(), ebbv1.Role_ROLE_MEMBER)
	if role != ebbv1.Role_ROLE_MEMBER && role != ebbv1.Role_ROLE_ADMIN {
		return nil, invalid("role is %s, expected ROLE_MEMBER or ROLE_ADMIN", role)
	}
	secret := access.NewToken()
	granted := wire.EncodeGrant(event.TokenGranted{Hash: secret.Hash(), Subject: user, Role: event.Role(role)})
	if _, err := s.commandTo(ctx, bus.Gateway, &busv1.Command{Kind: &busv1.Command_Grant{Grant: granted}}); err != nil {
		return nil, err
	}
	token := s.View.Token(access.IDOf(secret.Hash()))
	token.Secret = string(secret)
	return token, nil
}

// ListTokens implements ebb.v1.EbbService.
func (s *Server) ListTokens(ctx context.Context, r *ebbv1.ListTokensRequest) (*ebbv1.ListTokensResponse, error) {
	size, from, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	tokens, next := s.View.Tokens(int(from), size)
	response := &ebbv1.ListTokensResponse{Tokens: tokens}
	if next != 0 {
		response.NextPageToken = strconv.Itoa(next)
	}
	return response, nil
}

// RevokeToken implements ebb.v1.EbbService.
func (s *Server) RevokeToken(ctx context.Context, r *ebbv1.RevokeTokenRequest) (*ebbv1.Token, error) {
	if _, err := s.commandTo(ctx, bus.Gateway, &busv1.Command{Kind: &busv1.Command_Revoke{Revoke: r}}); err != nil {
		return nil, err
	}
	return s.View.Token(access.ID(r.GetId())), nil
}
