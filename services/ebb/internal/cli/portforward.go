package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/session"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const maxForwardedPorts = 32

func portForwardCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "port-forward ID [LOCAL:]REMOTE...",
		Short: "Forward a local port to a running job",
		Long: `Listen on port LOCAL of 127.0.0.1, and forward each connection to port REMOTE of a job. One of the job's
own processes must be listening on REMOTE. If LOCAL is 0, a free port is chosen. ID is a job id, or the
name of one of your workspaces.

The command runs until you press Ctrl-C or the job ends.`,
		Example: "  ebb port-forward 17 8888\n  ebb port-forward 17 16006:6006 --worker 1",
		Args:    takes(2, 1+maxForwardedPorts, "a job's id, and ports such as 8888 or 16006:6006"),
	}
	var worker uint32
	command.Flags().Var(value(&worker, "N", "0", whole[uint32](0, math.MaxInt32)), "worker",
		"the worker to connect to, counted from 0")
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.jobOrWorkspace(ctx, args[0])
		if err != nil {
			return err
		}
		if hasEnded(job) {
			return refusal.Unfit.Errorf("there is nothing to connect to: %s", show.Status(job))
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, ports := range args[1:] {
			local, remote, err := parsePorts(ports)
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", local))
			if err != nil {
				return fmt.Errorf("%w; choose another local port, as in 0:%d", err, remote)
			}
			defer listener.Close()
			fmt.Printf("Forwarding %s to port %d of job %s\n", listener.Addr(), remote, job.GetId())
			go r.forwardAll(ctx, listener, &ebbv1.SessionRequest{JobId: job.GetId(), Worker: worker, Port: remote})
		}
		id := job.GetId()
		if err := outlast(ctx, func() {}, func() (err error) {
			job, err = r.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: id})
			return err
		}); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "ebb:", show.Status(job))
		return nil
	})
}

func parsePorts(text string) (local, remote uint32, _ error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		second = first
	}
	local, localErr := whole[uint32](0, math.MaxUint16)(first)
	remote, remoteErr := whole[uint32](1, math.MaxUint16)(second)
	if localErr != nil || remoteErr != nil {
		return 0, 0, refusal.Invalid.Errorf("the ports are %.40q, expected a port such as 8888, or LOCAL:REMOTE", text)
	}
	return local, remote, nil
}

// forwardAll serves a listener until it is closed. A connection that fails does not end the others.
func (r *remote) forwardAll(ctx context.Context, listener net.Listener, request *ebbv1.SessionRequest) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close() //nolint:errcheck // the connection is over either way
			err := session.Forward(ctx, r, request, conn)
			if _, leftHere := errors.AsType[*net.OpError](err); !leftHere && ctx.Err() == nil {
				report(err)
			}
		}()
	}
}
