package authn_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
)

// oneToken is a view in which any token is good until it is revoked.
type oneToken struct {
	authn.View
	revoked chan struct{}
}

func (oneToken) Grant(authn.Token) (authn.Grant, bool) { return authn.Grant{}, true }
func (v oneToken) Revocation(authn.ID) <-chan struct{} { return v.revoked }

type countingStream struct {
	grpc.ServerStream
	sent int
}

func (*countingStream) Context() context.Context {
	return metadata.NewIncomingContext(context.Background(), metadata.Pairs("authorization", "Bearer x"))
}

func (s *countingStream) SendMsg(any) error {
	s.sent++
	return nil
}

func TestAStreamHasALastWordWhenTheGatewayStopsButNotWhenItsTokenIsRevoked(t *testing.T) {
	for cause, want := range map[string]int{"stopping": 1, "revoked": 0} {
		channels := map[string]chan struct{}{cause: make(chan struct{})}
		close(channels[cause])
		a, stream := authn.NewAuthenticator(oneToken{revoked: channels["revoked"]}, nil, nil, channels["stopping"]), &countingStream{}
		err := a.Stream(nil, stream, nil, func(_ any, s grpc.ServerStream) error {
			<-s.Context().Done()
			return s.SendMsg(nil)
		})
		if err == nil || stream.sent != want {
			t.Errorf("when %s, %d messages were sent, and the stream ended with %v", cause, stream.sent, err)
		}
	}
}

func (oneToken) Named(authn.ID) (authn.Grant, bool) { return authn.Grant{}, false }

func (oneToken) Suspended(authn.Grant, time.Time) bool { return false }
