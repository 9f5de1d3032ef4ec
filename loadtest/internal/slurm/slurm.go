// Package slurm runs a one-node Slurm cluster on loopback, so that benchmarks can compare Ebb with Slurm.
package slurm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

const (
	gpus     = 8
	patience = time.Minute
	// nullDevice is the number of /dev/null. Slurm wants a device file for each GPU.
	nullDevice = 1<<8 | 3
)

// A Tuning is a value of SchedulerParameters.
type Tuning string

const (
	// Eager schedules each job as it arrives.
	Eager Tuning = "batch_sched_delay=0,sched_min_interval=0"
	// Deferred puts scheduling off in favour of taking jobs in.
	Deferred Tuning = "defer,batch_sched_delay=20,sched_min_interval=2000000,max_rpc_cnt=150"
)

const config = `ClusterName=peer
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmUser=root
AuthInfo=socket={dir}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
SlurmdParameters=config_overrides
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters={tuning}
MaxJobCount=1000000
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={node} CPUs=8 Gres=gpu:8
PartitionName=all Nodes=n1 Default=YES State=UP
`

// Missing says why Slurm cannot be run here, or returns nil.
func Missing() error {
	for _, program := range []string{"slurmctld", "slurmd", "sbatch", "munged"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("no %s on the PATH", program)
		}
	}
	if os.Geteuid() != 0 {
		return errors.New("it needs root")
	}
	return nil
}

// A Cluster shares nothing with any Slurm or MUNGE that the machine has.
type Cluster struct {
	dir     string
	env     []string
	servers []*process.Process
}

// Start runs a cluster in an empty directory, and returns once its node is idle.
func Start(ctx context.Context, dir string, tuning Tuning) (*Cluster, error) {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SLURM") || strings.HasPrefix(v, "SBATCH_")
	})
	c := &Cluster{dir: dir, env: append(env, "SLURM_CONF="+filepath.Join(dir, "slurm.conf"))}
	if err := c.configure(tuning); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		c.stopServers()
		return nil, fmt.Errorf("start Slurm: %w", err)
	}
	return c, nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) configure(tuning Tuning) error {
	fill := strings.NewReplacer("{dir}", c.dir, "{tuning}", string(tuning),
		"{controller}", fmt.Sprint(process.FreePort()), "{node}", fmt.Sprint(process.FreePort()))
	err := errors.Join(
		os.WriteFile(c.path("slurm.conf"), []byte(fill.Replace(config)), 0o600),
		os.WriteFile(c.path("gres.conf"), fmt.Appendf(nil, "Name=gpu File=%s[0-%d]\n", c.path("gpu"), gpus-1), 0o600),
		os.WriteFile(c.path("munge.key"), []byte(rand.Text()+rand.Text()), 0o600),
		os.Mkdir(c.path("state"), 0o700), os.Mkdir(c.path("spool"), 0o700))
	for i := range gpus {
		err = errors.Join(err, syscall.Mknod(c.path(fmt.Sprint("gpu", i)), syscall.S_IFCHR|0o600, nullDevice))
	}
	return err
}

func (c *Cluster) start(ctx context.Context) error {
	// It would refuse a socket that only root can reach, which here is the intent.
	err := c.serve("munged", "--foreground", "--force", "--num-threads=10", "--socket="+c.path("munge.socket"),
		"--key-file="+c.path("munge.key"), "--pid-file="+c.path("munged.pid"), "--seed-file="+c.path("munged.seed"))
	if err != nil {
		return err
	}
	listening := func(context.Context) error {
		_, err := os.Stat(c.path("munge.socket"))
		return err
	}
	if err := process.Await(ctx, patience, listening, c.servers...); err != nil {
		return err
	}
	if err := errors.Join(c.serve("slurmctld", "-D"), c.serve("slurmd", "-D", "-N", "n1")); err != nil {
		return err
	}
	return c.AwaitIdle(ctx)
}

func (c *Cluster) serve(args ...string) error {
	server := &process.Process{Name: args[0], Dir: c.dir, Args: args, Env: c.env}
	c.servers = append(c.servers, server)
	return server.Start()
}

func (c *Cluster) run(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = c.dir, c.env
	return process.Output(command)
}

// Submit returns once sbatch has acknowledged a script that takes one GPU.
func (c *Cluster) Submit(ctx context.Context, script string) error {
	_, err := c.run(ctx, "sbatch", "--gres=gpu:1", "--output=/dev/null", "--wrap", script)
	return err
}

// Jobs counts those that have not ended.
func (c *Cluster) Jobs(ctx context.Context) (int, error) {
	ids, err := c.run(ctx, "squeue", "--noheader", "--format=%i")
	return strings.Count(ids, "\n"), err
}

// AwaitIdle returns once the node is up and runs nothing.
func (c *Cluster) AwaitIdle(ctx context.Context) error {
	return process.Await(ctx, patience, func(ctx context.Context) error {
		state, err := c.run(ctx, "sinfo", "--noheader", "--format=%T")
		state = strings.TrimSpace(state)
		if err == nil && state != "idle" {
			err = fmt.Errorf("the node is %s", state)
		}
		return err
	}, c.servers...)
}

// Stop first ends the jobs that run, since they would outlive the servers.
func (c *Cluster) Stop() error {
	defer c.stopServers()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := c.run(ctx, "scontrol", "update", "PartitionName=all", "State=DOWN"); err != nil {
		return err
	}
	if _, err := c.run(ctx, "scancel", "--state=RUNNING", "--partition=all"); err != nil {
		return err
	}
	return c.AwaitIdle(ctx)
}

func (c *Cluster) stopServers() {
	for _, server := range slices.Backward(c.servers) {
		server.Stop()
	}
}
