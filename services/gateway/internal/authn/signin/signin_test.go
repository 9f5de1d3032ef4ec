package signin

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOneOfManyGatewaysGetsALink(t *testing.T) {
	conn, _ := natstest.Start(t)
	secret := must(must(NewStore(conn, 1)).Issue(t.Context(), Link, Pass{
		Token: "ebb_ada", ExpiresAt: time.Now().Add(time.Hour),
	}))
	var gateways sync.WaitGroup
	var admitted atomic.Int32
	for range 16 {
		gateways.Go(func() {
			if p, err := must(NewStore(conn, 1)).Take(t.Context(), Link, secret); err == nil && p.Token == "ebb_ada" {
				admitted.Add(1)
			} else if !errors.Is(err, ErrUnknown) {
				t.Error(p, err)
			}
		})
	}
	gateways.Wait()
	if admitted.Load() != 1 {
		t.Errorf("the link worked %d times", admitted.Load())
	}
}

func TestOnlyItsSecretOpensAPassAndOnlyInTime(t *testing.T) {
	conn, _ := natstest.Start(t)
	s, ctx := must(NewStore(conn, 1)), t.Context()
	if _, err := s.Find(ctx, Session, "1-A"); !errors.Is(err, ErrUnknown) {
		t.Errorf("before the first pass: %v", err)
	}
	good := Pass{Token: "ebb_ada", ExpiresAt: time.Now().Add(time.Hour)}
	oldest := must(s.Issue(ctx, Session, good))
	other := must(s.Issue(ctx, Session, Pass{Token: "ebb_bob", ExpiresAt: good.ExpiresAt}))
	for range maxEach {
		must(s.Issue(ctx, Session, good))
	}
	for name, secret := range map[string]Secret{
		"crowded out": oldest, "misspelt": other + "A", "empty": "", "a link": must(s.Issue(ctx, Link, good)),
		"from a cookie of the first release": must(s.Issue(ctx, "session", good)),
		"expired": must(s.Issue(ctx, Session,
			Pass{Token: "ebb_eve", ExpiresAt: time.Now()})),
	} {
		if _, err := s.Take(ctx, Session, secret); !errors.Is(err, ErrUnknown) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if p, err := s.Find(ctx, Session, other); err != nil || p.Token != "ebb_bob" {
		t.Errorf("another token's session: %v, %v", p, err)
	}
	if stored := must(must(s.js.Stream(ctx, streamName)).GetMsg(ctx, 2)); strings.Contains(stored.Subject+
		string(stored.Data), "ebb_bob") {
		t.Error("the stream holds the token in clear")
	}
}
