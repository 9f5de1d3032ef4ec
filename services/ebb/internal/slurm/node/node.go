// Package node implements the process that represents a Slurm job on each of the job's nodes. Each of these processes
// runs tasks for srun. The process on the first node also runs the batch script, and divides the job's resources among
// its steps. When that process exits, the others exit too.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/tasks"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Main is the hidden command allocation.NodeCommand. Its first argument is run, keep or signal.
func Main(ctx context.Context, args []string) error {
	a, err := allocation.Current()
	if err != nil {
		return err
	} else if a == nil || len(args) == 0 {
		return errors.New("this command is for Ebb's own use inside a Slurm job")
	}
	credentials, err := peer.CredentialsOf(a.Token)
	if err != nil {
		return err
	}
	switch args[0] {
	case "keep":
		return keep(ctx, credentials)
	case "signal":
		return sendSignal(ctx, credentials, args[1:])
	}
	// The job's notice comes to this process too, which must outlast the script and the tasks.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, allocation.WarningSignal)
	if err := ensureCommandsRun(); err != nil {
		return err
	}
	n, err := listen(a, credentials)
	if err != nil {
		return err
	}
	if a.Rank > 0 {
		return n.follow(ctx)
	}
	return n.lead(ctx, args[1:], signals)
}

// ensureCommandsRun mends the link to the ebb program if the job's user cannot follow it, as when the program is
// in root's home.
func ensureCommandsRun() error {
	link := allocation.CurrentScratch().Path(allocation.ProgramName)
	if _, err := exec.LookPath(link); err == nil {
		return nil
	}
	return errors.Join(os.Remove(link), os.Symlink(fmt.Sprintf("/proc/%d/exe", os.Getpid()), link))
}

// A node serves the job on one machine.
type node struct {
	*allocation.Allocation
	credentials peer.Credentials
	server      *grpc.Server
	listener    net.Listener
	tasks       *tasks.Service
}

func listen(a *allocation.Allocation, credentials peer.Credentials) (*node, error) {
	n := &node{Allocation: a, credentials: credentials, server: credentials.NewServer(), tasks: &tasks.Service{}}
	stepv1.RegisterTaskServiceServer(n.server, n.tasks)
	var err error
	n.listener, err = n.listenAt(0)
	return n, err
}

// listenAt keeps to loopback unless other machines must reach the port.
func (n *node) listenAt(port work.Port) (net.Listener, error) {
	host := n.host(n.Rank)
	if !net.ParseIP(host).IsLoopback() && host != "localhost" {
		host = "" // its address may be another than any interface has
	}
	// Probes keep firewalls from forgetting a quiet connection. Many may go unanswered, since the job's lease
	// decides when a node is lost.
	config := net.ListenConfig{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Minute, Interval: time.Minute, Count: 120},
	}
	return config.Listen(context.Background(), "tcp", net.JoinHostPort(host, fmt.Sprint(port)))
}

func (n *node) host(rank int) string {
	if len(n.Nodes) == 1 {
		return "127.0.0.1"
	}
	return cmp.Or(string(n.Nodes[rank].Address), string(n.Nodes[rank].Name))
}

func (n *node) address(rank int, port uint32) string {
	return net.JoinHostPort(n.host(rank), fmt.Sprint(port))
}

func (n *node) port() uint32 {
	return uint32(netip.MustParseAddrPort(n.listener.Addr().String()).Port())
}

// ServeAlone serves one srun from its own process, in a job that has one node and was not written for Slurm. It
// returns a connection to the coordinator.
func ServeAlone(a *allocation.Allocation, credentials peer.Credentials) (*grpc.ClientConn, error) {
	n, err := listen(a, credentials)
	if err != nil {
		return nil, err
	}
	n.coordinate()
	return credentials.Dial(n.address(0, n.port()))
}
