//go:build !client

package cli

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	"google.golang.org/grpc"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// A wrongClock is a gateway whose clock is off by so much.
type wrongClock struct {
	ebbv1.EbbServiceClient
	by time.Duration
}

func (w wrongClock) GetIdentity(context.Context, *ebbv1.GetIdentityRequest, ...grpc.CallOption) (*ebbv1.Identity, error) {
	return &ebbv1.Identity{ServerTime: codec.EncodeTime(time.Now().Add(w.by))}, nil
}

func TestTheClockIsComparedWithTheGateways(t *testing.T) {
	for by, want := range map[time.Duration]string{
		0: "ok it agrees", -10 * time.Second: "warning .* ahead of", time.Hour: "FAILED .* behind",
	} {
		_, skew, _ := askIdentity(t.Context(), wrongClock{by: by})
		f := checkClock(skew)
		if got := fmt.Sprint(f.Verdict, " ", f.Text); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("with the gateway off by %s, the finding is %q", by, got)
		}
	}
}
