package diskspace_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnAccountsRoomIsWhatNATSWillTake(t *testing.T) {
	const limit, chunk = 4 * unit.MiB, 256 * unit.KiB
	for name, tier := range map[string]string{"one limit": "", "a limit for each tier": "R1"} {
		t.Run(name, func(t *testing.T) {
			srv := must(server.NewServer(&server.Options{
				DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			}))
			srv.Start()
			defer srv.WaitForShutdown()
			defer srv.Shutdown()
			if !srv.ReadyForConnections(time.Minute) {
				t.Fatal("NATS did not start")
			}
			conn := must(nats.Connect("", nats.InProcessServer(srv)))
			defer conn.Close()
			probe := diskspace.OfAccount(conn, 1)
			if room := must(probe(t.Context())); room != diskspace.Unlimited {
				t.Errorf("without a limit the room is %s", room)
			}

			limits := server.JetStreamAccountLimits{MaxStore: int64(limit), MaxStreams: -1, MaxConsumers: -1}
			must(0, srv.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{tier: limits}))
			js := must(jetstream.New(conn))
			must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", Replicas: 1}))
			for refused := error(nil); refused == nil; {
				room := must(probe(t.Context()))
				_, refused = js.Publish(t.Context(), "s", make([]byte, chunk))
				if (refused == nil) != (room > chunk) {
					t.Fatalf("with %s of room, storing %s gave %v", room, chunk, refused)
				}
			}
		})
	}
}
