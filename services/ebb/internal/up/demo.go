package up

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/demo"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
)

// demoMark is the file that tells a demo's data directory from a real one.
const demoMark = "demo"

// checkDemoDirectory refuses a real directory for a demo, and a demo's for anything else.
func checkDemoDirectory(o Options) error {
	entries, _ := os.ReadDir(o.DataDir) // whoever opens it next says what is wrong
	marked := slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return e.Name() == demoMark && e.Type().IsRegular()
	})
	if marked {
		text, _ := os.ReadFile(filepath.Join(o.DataDir, demoMark)) // one that cannot be read is not ours
		marked = string(text) == demoNotice
	}
	used := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "lock" })
	switch {
	case marked && !o.Demo:
		return refusal.Unfit.Errorf("%s holds a demo's made-up data; add --demo, or choose another with --data-dir",
			o.DataDir)
	case o.Demo && used && !marked:
		return refusal.Unfit.Errorf(
			"%s holds something other than a demo, and a demo empties its directory; choose another with --data-dir",
			o.DataDir)
	}
	return nil
}

const demoNotice = "ebb up --demo made up the data in this directory, and replaces it at every start.\n"

// seedDemo replaces the last demo with one whose past ends now.
func seedDemo(ctx context.Context, o Options) error {
	if err := os.WriteFile(filepath.Join(o.DataDir, demoMark), []byte(demoNotice), 0o600); err != nil {
		return err
	}
	for _, name := range []string{markFile, natsDir, ledgerDir, "admin.token"} {
		if err := os.RemoveAll(filepath.Join(o.DataDir, name)); err != nil {
			return err
		}
	}
	o.Logger.Info("making up a month of history for the demo")
	server, err := localnats.StartUnsynced(filepath.Join(o.DataDir, natsDir), o.Logger)
	if err != nil {
		return err
	}
	defer server.Stop()
	log, err := events.Create(ctx, server.Conn, 1)
	if err != nil {
		return err
	}
	now := time.Now().UTC().Truncate(time.Second)
	return demo.WritePast(ctx, log, now.Add(-demo.History), now)
}

func (c *cluster) serveDemo(ctx context.Context, local client.Local, ready func()) error {
	dial := func(ctx context.Context, subject string, role event.Role) (*grpc.ClientConn, error) {
		token := gateway.NewToken()
		if err := c.host.Grant(ctx, token, subject, role); err != nil {
			return nil, err
		}
		return local.Dial(token)
	}
	return demo.Demo{Dial: dial, Logger: c.Logger}.Run(ctx, ready)
}
