package demo

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// submit plays the users until the context ends.
func (d Demo) submit(ctx context.Context) error {
	conns := map[string]*grpc.ClientConn{}
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
	}()
	random, all := rand.New(rand.NewPCG(2, 0)), slices.Concat(kinds, quickKinds)
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		for _, j := range arrivals(random, all, time.Now(), time.Second) {
			if conns[j.user] == nil {
				conn, err := d.Dial(ctx, j.user, event.RoleMember)
				if err != nil {
					return err
				}
				conns[j.user] = conn
			}
			// Whoever tries the demo may change its budgets or revoke its tokens.
			if _, err := ebbv1.NewEbbServiceClient(conns[j.user]).SubmitJob(ctx, j.request); err != nil {
				d.Logger.Debug("a pretend job was refused", "error", codec.ErrorText(err))
			}
		}
	}
}
