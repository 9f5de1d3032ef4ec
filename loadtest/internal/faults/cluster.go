package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	"github.com/ebb-scheduler/ebb/loadtest/internal/proxy"
)

// A Service is an argument of ebb serve.
type Service string

const (
	gateway   Service = "gateway"
	placement Service = "placement"
	billing   Service = "billing"
	ledger    Service = "ledger"
)

var services = []Service{gateway, placement, "demand-estimator", "quota-allocator", "preemption-cost", billing, ledger}

// budgets are those of clusterConfig.
var budgets = []string{"vision", "speech"}

const (
	natsServers = 3
	replicas    = 2
	racks       = 4

	// no_advertise keeps the servers from telling their clients of a way around the proxies.
	natsConfig = `server_name: %s
listen: %q
http: %q
max_payload: 8MB
max_pending: 512MB
jetstream { store_dir: %q, sync_interval: always }
cluster { name: ebb, listen: %q, routes: [%s], no_advertise: true }
include %q
`
	// All the servers include this file, so that a fault can change the storage limit.
	accountFile   = "account.conf"
	accountConfig = `accounts { ebb { jetstream { max_file: %d }, users: [{user: ebb}] } }
no_auth_user: ebb
`
	clusterConfig = `budgets:
  - {name: vision, share: 2, hp_limit: unlimited}
  - {name: speech, hp_limit: unlimited}
prices:
  currency: USD
  rates:
    - {class: spot, per_gpu_hour: 1.50}
    - {class: budgeted, per_gpu_hour: 2.25}
    - {class: hp, per_gpu_hour: 4}
nodes: {lease: %v}
spot: {guarantees: [2s], refresh_every: 5s}
`
)

// A server is a process that answers health checks.
type server struct {
	*process.Process
	monitor process.Port
}

// A replica is one of the two processes of a service.
type replica struct {
	server
	link proxy.Link // to NATS
}

// A rack is some nodes' links, one to each gateway.
type rack struct {
	links [replicas]proxy.Link
	urls  []string
	// troubled is held for as long as a fault lasts.
	troubled sync.Mutex
}

// A cluster is a production installation on loopback.
type cluster struct {
	ebb.Installation
	nats     []server
	replicas map[Service][]*replica
	racks    [racks]rack
	admin    *client.Client
	agent    *process.Process

	clickHouse *process.Process
	// clickHouseDown is held for as long as it is, and guards the process.
	clickHouseDown sync.Mutex
}

// start leaves what it has started for stop, even if it fails.
func (c *cluster) start(ctx context.Context, o Options) error {
	natsPorts, err := c.startNATS(ctx, o.NATS)
	if err != nil {
		return err
	}
	dsn := fmt.Sprintf("http://ledger:%s@%s/ebb", rand.Text(), process.FreePort().Address())
	c.clickHouse = c.Server("clickhouse", "serve", "clickhouse", "--data-dir", c.path("clickhouse"), "--clickhouse",
		dsn)
	if err := errors.Join(c.clickHouse.Start(),
		os.WriteFile(c.path("cluster.yaml"), fmt.Appendf(nil, clusterConfig, o.NodeLease), 0o600)); err != nil {
		return err
	}
	var doors []process.Port
	c.replicas = map[Service][]*replica{}
	for _, service := range services {
		for range replicas {
			flags := []string{"--clickhouse", dsn, "--lease", o.Lease.String()}
			if service == gateway {
				door := process.FreePort()
				doors = append(doors, door)
				flags = append(flags, "--listen", door.Address(), "--admin-token-file", c.path("admin.token"),
					"--config", c.path("cluster.yaml"))
			}
			if err := c.startReplica(ctx, service, natsPorts, flags); err != nil {
				return err
			}
		}
	}
	if err := c.wireRacks(ctx, doors); err != nil {
		return err
	}
	if c.admin, err = ebb.Connect(ctx, c.path("admin.token"), doors, append(c.processes(), c.clickHouse)...); err != nil {
		return err
	}
	return c.startAgent(ctx)
}

func (c *cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *cluster) startNATS(ctx context.Context, binary string) (clientPorts []process.Port, _ error) {
	if err := c.limitStore(roomyStore); err != nil {
		return nil, err
	}
	var peerPorts []process.Port
	var routes []string
	for i := range natsServers {
		clientPorts, peerPorts = append(clientPorts, process.FreePort()), append(peerPorts, process.FreePort())
		routes = append(routes, `"nats://`+peerPorts[i].Address()+`"`)
	}
	for i := range natsServers {
		name := fmt.Sprint("nats-", i+1)
		s := server{
			&process.Process{Name: name, Dir: c.Dir, Args: []string{binary, "--config", c.path(name + ".conf")}},
			process.FreePort(),
		}
		c.nats = append(c.nats, s)
		config := fmt.Appendf(nil, natsConfig, name, clientPorts[i].Address(), s.monitor.Address(), c.path(name),
			peerPorts[i].Address(), strings.Join(routes, ", "), accountFile)
		if err := os.WriteFile(c.path(name+".conf"), config, 0o600); err != nil {
			return nil, err
		}
		if err := s.Start(); err != nil {
			return nil, err
		}
	}
	return clientPorts, c.awaitNATS(ctx)
}

func (c *cluster) startReplica(ctx context.Context, service Service, natsPorts []process.Port, flags []string) error {
	r := &replica{
		server: server{
			c.Server(fmt.Sprint(service, "-", len(c.replicas[service])+1), "serve", string(service)),
			process.FreePort(),
		},
	}
	c.replicas[service] = append(c.replicas[service], r)
	var urls []string
	for _, port := range natsPorts {
		address, err := r.link.Forward(ctx, port.Address())
		if err != nil {
			return err
		}
		urls = append(urls, "nats://"+address)
	}
	r.Args = slices.Concat(r.Args, flags, []string{"--nats", strings.Join(urls, ","), "--monitor", r.monitor.Address()})
	return r.Start()
}

func (c *cluster) wireRacks(ctx context.Context, doors []process.Port) error {
	for i := range c.racks {
		for j, door := range doors {
			address, err := c.racks[i].links[j].Forward(ctx, door.Address())
			if err != nil {
				return err
			}
			c.racks[i].urls = append(c.racks[i].urls, "http://"+address)
		}
	}
	return nil
}

// processes returns those that are running between one fault and the next, which ClickHouse may not be.
func (c *cluster) processes() []*process.Process {
	all := append(c.natsProcesses(), c.processesOf(services...)...)
	if c.agent != nil {
		all = append(all, c.agent)
	}
	return all
}

func (c *cluster) processesOf(services ...Service) (all []*process.Process) {
	for _, service := range services {
		for _, r := range c.replicas[service] {
			all = append(all, r.Process)
		}
	}
	return all
}

func (c *cluster) natsProcesses() (all []*process.Process) {
	for _, s := range c.nats {
		all = append(all, s.Process)
	}
	return all
}

// dumpStacks ends each service in the way that puts its goroutines in its log.
func (c *cluster) dumpStacks() {
	for _, pair := range c.replicas {
		for _, r := range pair {
			r.Signal(syscall.SIGQUIT)
			r.Signal(syscall.SIGCONT)
			r.Stop()
		}
	}
}

func (c *cluster) stop() {
	if c.admin != nil {
		c.admin.Close()
	}
	for _, p := range slices.Backward(c.processes()) {
		p.Kill()
	}
	if c.clickHouse != nil {
		c.clickHouse.Stop() // it then outlives its child, which would go on writing to the directory
	}
	for _, pair := range c.replicas {
		for _, r := range pair {
			r.link.Close()
		}
	}
	for i := range c.racks {
		for j := range replicas {
			c.racks[i].links[j].Close()
		}
	}
}
