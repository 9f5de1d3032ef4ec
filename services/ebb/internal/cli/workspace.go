package cli

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// workspaceShell keeps the shell's history in the working directory, and shows the last of the previous terminal.
var workspaceShell = []string{"/bin/sh", "-c", `kept="$PWD/` + work.WorkspaceDir("$EBB_JOB_ID") + `"
mkdir -p -m 700 "$kept" && echo '*' > "$kept/.gitignore" && touch "$kept/screen" && cat "$kept/screen"
export HISTFILE="$kept/history" PROMPT_COMMAND='history -a'
` + loginShell[2]}

var oneWorkspace = takes(1, 1, "one workspace's name")

func workspaceCommand() *cobra.Command {
	command := parent("workspace", "Manage workspaces: named shells that you can resume after they lose their GPUs",
		createWorkspaceCommand(), listWorkspacesCommand(), resumeWorkspaceCommand(), stopWorkspaceCommand(),
		deleteWorkspaceCommand())
	command.Long = `A workspace is a named shell that keeps its directory, image, variables and terminal history. A
workspace loses its GPUs when it is evicted, or when it leaves them idle. It then continues on a node
without GPUs, if the cluster has such nodes. Each move starts a new shell, so running programs and their
memory are lost.`
	return command
}

func addDetachFlag(command *cobra.Command) *bool {
	return command.Flags().BoolP("detach", "d", false, "do not attach to its terminal")
}

func createWorkspaceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "create [flags] NAME",
		Short:   "Create a workspace in this directory, and attach to it",
		Example: "  ebb workspace create dev --gpus 2 --image pytorch/pytorch:latest --env HF_TOKEN",
	}
	submission, detach := addSubmission(command), addDetachFlag(command)
	command.Args = oneWorkspace
	command.Flags().SetInterspersed(true)
	for _, batchOnly := range []string{"name", "array", "workers", "output", "retries", "retry-backoff", "no-requeue", "file"} {
		command.Flags().Lookup(batchOnly).Hidden = true
	}
	return onCluster(command, func(ctx context.Context, r *remote, args []string) (err error) {
		request := submission.request
		if request.Terminal, err = tty.Size(); *detach {
			request.Terminal = &ebbv1.TerminalSize{Rows: 24, Columns: 80}
		} else if err != nil {
			return err
		}
		submission.passTerminalType()
		if err := submission.settle(); err != nil {
			return err
		}
		request.Name, request.Command, request.Workspace = args[0], workspaceShell, true
		job, err := submission.send(ctx, r)
		if err != nil {
			return err
		}
		return r.openWorkspace(ctx, job, *detach)
	})
}

func listWorkspacesCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List your workspaces", Example: "  ebb workspace list", Args: noArguments}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		jobs, err := r.workspaces(ctx, "")
		if err != nil {
			return err
		}
		return r.print(&ebbv1.ListJobsResponse{Jobs: jobs}, func(w io.Writer) error { return show.Workspaces(w, jobs) })
	})
}

func resumeWorkspaceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume NAME",
		Short: "Give a workspace its GPUs back, and attach to it",
		Long: `Resume a workspace, and attach to it. The workspace gets the number of GPUs that it was created with,
unless you give --gpus.

If the workspace is already running with that number of GPUs, you return to its shell. If it is running
with a different number, its shell is ended first.`,
		Example: "  ebb workspace resume dev\n  ebb workspace resume dev --gpus 0",
		Args:    oneWorkspace,
	}
	var gpus *float64
	command.Flags().Var(value(&gpus, "N", "", given(parseCount)), "gpus",
		"the number of GPUs; may be 0 (default the number that the workspace was created with)")
	detach := addDetachFlag(command)
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.workspace(ctx, args[0])
		if err != nil {
			return err
		}
		if wanted := cmp.Or(gpus, job.WorkspaceGpus); *wanted != job.GetGpus() {
			if err := r.stopWorkspace(ctx, job); err != nil {
				return err
			}
			if _, err := r.UpdateJob(ctx, &ebbv1.UpdateJobRequest{Id: job.GetId(), Gpus: wanted}); err != nil {
				return err
			}
		}
		if job, err = r.ReleaseJob(ctx, &ebbv1.ReleaseJobRequest{Id: job.GetId()}); err != nil {
			return err
		}
		return r.openWorkspace(ctx, job, *detach)
	})
}

func stopWorkspaceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "stop NAME", Short: "End a workspace's shell and free its GPUs, but keep the workspace",
		Example: "  ebb workspace stop dev", Args: oneWorkspace,
	}
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.workspace(ctx, args[0])
		if err == nil {
			err = r.stopWorkspace(ctx, job)
		}
		if err == nil {
			job, err = r.workspace(ctx, args[0])
		}
		if err != nil {
			return err
		}
		return r.openWorkspace(ctx, job, true)
	})
}

func deleteWorkspaceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "delete NAME", Short: "Delete a workspace and its variables, but none of its files",
		Example: "  ebb workspace delete dev", Args: oneWorkspace,
	}
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		deleted := func(job *ebbv1.Job) string { return "workspace " + job.GetName() + " is deleted" }
		return forEach(ctx, r, names, deleted, func(name string) (*ebbv1.Job, error) {
			job, err := r.workspace(ctx, name)
			if err == nil {
				_, err = r.CancelJob(ctx, &ebbv1.CancelJobRequest{Id: job.GetId()})
			}
			if err != nil {
				return nil, err
			}
			return r.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: job.GetId()}) // only then is its name free
		})
	})
}

// workspaces returns the caller's with a name, or all of them.
func (r *remote) workspaces(ctx context.Context, name string) (found []*ebbv1.Job, _ error) {
	request := &ebbv1.ListJobsRequest{
		PageSize: math.MaxInt32, Users: []string{"me"}, Name: name, States: []ebbv1.State{
			ebbv1.State_STATE_QUEUED, ebbv1.State_STATE_STARTING, ebbv1.State_STATE_RUNNING, ebbv1.State_STATE_STOPPING,
		},
	}
	for more := true; more; more = request.GetPageToken() != "" {
		page, err := r.ListJobs(ctx, request)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(page.GetJobs(), func(j *ebbv1.Job) bool { return j.WorkspaceGpus == nil })...)
		request.PageToken = page.GetNextPageToken()
	}
	return found, nil
}

func (r *remote) workspace(ctx context.Context, name string) (*ebbv1.Job, error) {
	found, err := r.workspaces(ctx, name)
	if err == nil && (len(found) == 0 || found[0].GetName() != name) {
		err = refusal.NotFound.Errorf("you have no workspace named %.80q; ebb workspace list shows yours", name)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (r *remote) jobOrWorkspace(ctx context.Context, name string) (*ebbv1.Job, error) {
	if _, isID := work.ParseJobName(name); isID {
		return r.GetJob(ctx, &ebbv1.GetJobRequest{Id: name})
	}
	return r.workspace(ctx, name)
}

// stopWorkspace returns once the workspace is held and has no attempt.
func (r *remote) stopWorkspace(ctx context.Context, job *ebbv1.Job) error {
	job, err := r.HoldJob(ctx, &ebbv1.HoldJobRequest{Id: job.GetId()})
	if err != nil || job.GetState() == ebbv1.State_STATE_QUEUED {
		return err
	}
	// It fails in this way if the attempt has just ended by itself.
	if _, err := r.RequeueJob(ctx, &ebbv1.RequeueJobRequest{Id: job.GetId()}); err != nil &&
		status.Code(err) != codes.FailedPrecondition {
		return err
	}
	for id, delays := job.GetId(), client.NewBackoff(); err == nil && job.GetState() != ebbv1.State_STATE_QUEUED && !hasEnded(job); {
		client.Sleep(ctx, delays.NextBackOff())
		job, err = r.GetJob(ctx, &ebbv1.GetJobRequest{Id: id})
	}
	return err
}

func (r *remote) openWorkspace(ctx context.Context, job *ebbv1.Job, detach bool) error {
	if detach {
		return r.print(job, func(w io.Writer) error { return show.Workspaces(w, []*ebbv1.Job{job}) })
	}
	return r.attach(ctx, job)
}
