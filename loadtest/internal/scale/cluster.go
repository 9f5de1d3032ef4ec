package scale

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

const (
	teams      = 200
	natsConfig = `listen: %q
max_payload: 8MB
max_pending: 512MB
jetstream { store_dir: nats, sync_interval: always }
`
)

// A cluster has two gateways, two placements, and one of every other process.
type cluster struct {
	ebb.Installation
	admin     *client.Client
	processes []*process.Process
	// placements are by the port of their health checks.
	placements map[process.Port]*process.Process
}

func teamName(i int) string { return fmt.Sprint("team", i%teams) }

// start leaves what it has started for stop, even if it fails.
func (c *cluster) start(ctx context.Context, natsServer string) error {
	config := []byte("budgets:\n")
	for i := range teams {
		config = fmt.Appendf(config, "  - {name: %s, share: %d}\n", teamName(i), 1+i%4)
	}
	nats, dsn := process.FreePort(), fmt.Sprintf("http://ledger:%s@%s/ebb", rand.Text(), process.FreePort().Address())
	err := errors.Join(os.WriteFile(filepath.Join(c.Dir, "cluster.yaml"), config, 0o600),
		os.WriteFile(filepath.Join(c.Dir, "nats.conf"), fmt.Appendf(nil, natsConfig, nats.Address()), 0o600))
	if err != nil {
		return err
	}
	c.processes = []*process.Process{
		{Name: "nats", Dir: c.Dir, Args: []string{natsServer, "--config", "nats.conf"}},
		c.Server("clickhouse", "serve", "clickhouse", "--data-dir", "clickhouse", "--clickhouse", dsn),
	}
	serve := func(name, service string, flags ...string) *process.Process {
		p := c.Server(name, append([]string{"serve", service, "--nats", nats.Address(), "--clickhouse", dsn}, flags...)...)
		c.processes = append(c.processes, p)
		return p
	}
	gateways := []process.Port{process.FreePort(), process.FreePort()}
	c.placements = map[process.Port]*process.Process{}
	for i, port := range gateways {
		serve(fmt.Sprint("gateway-", i+1), "gateway", "--listen", port.Address(), "--admin-token-file", "admin.token",
			"--config", "cluster.yaml")
		monitor := process.FreePort()
		c.placements[monitor] = serve(fmt.Sprint("placement-", i+1), "placement", "--monitor", monitor.Address())
	}
	for _, service := range []string{"demand-estimator", "quota-allocator", "preemption-cost", "billing", "ledger"} {
		serve(service, service)
	}
	for _, p := range c.processes {
		if err := p.Start(); err != nil {
			return err
		}
	}
	c.admin, err = ebb.Connect(ctx, filepath.Join(c.Dir, "admin.token"), gateways, c.processes...)
	return err
}

// killPlacement kills the one that leads.
func (c *cluster) killPlacement(ctx context.Context) error {
	for port, p := range c.placements {
		if answer, _ := ebb.Get(ctx, port.URL()+"/readyz"); strings.Contains(answer, "placement: leader") {
			p.Kill()
			return nil
		}
	}
	return errors.New("no placement leads")
}

func (c *cluster) stop() {
	if c.admin != nil {
		c.admin.Close()
	}
	for _, p := range slices.Backward(c.processes) {
		p.Stop()
	}
}
