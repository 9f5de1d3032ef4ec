// Package scontrol implements the parts of Slurm's scontrol command that scripts use.
package scontrol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/nodeview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/timetext"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

var syntax = queryargs.Syntax{
	Usage: `scontrol [OPTIONS] show hostnames|hostlist|hostlistsorted|job|node|partition|config [NAME]
       scontrol [OPTIONS] requeue|requeuehold|hold|uhold|release JOB...
       scontrol [OPTIONS] update JobId=JOB KEY=VALUE...
       scontrol ping`,
	Options:     "all|a details|d help|h hide local oneliner|o quiet|Q verbose|v",
	Unsupported: "federation future|F json sibling uid|u= yaml",
}

// abbreviates reports whether a word is the beginning of a keyword, in any case, and is long enough.
func abbreviates(word, keyword string, least int) bool {
	return len(word) >= least && strings.HasPrefix(keyword, strings.ToLower(word))
}

// Run is scontrol.
func Run(ctx context.Context, words []string) error {
	args, err := syntax.Parse(words)
	if err != nil {
		return err
	}
	if len(args.Operands) == 0 {
		return errors.New("expected a command, such as show job 17; Ebb's scontrol has no interactive mode")
	}
	switch verb, rest := strings.ToLower(args.Operands[0]), args.Operands[1:]; {
	case abbreviates(verb, "show", 3):
		return showEntity(ctx, args, rest)
	case abbreviates(verb, "update", 1):
		return update(ctx, rest)
	case jobActions[verb] != nil:
		return actOnJobs(ctx, verb, rest)
	case verb == "ping":
		return ping(ctx)
	case verb == "version":
		fmt.Println(command.Version)
		return nil
	}
	return queryargs.Fail("invalid keyword: %.40s\nscontrol --help lists the commands that Ebb supports",
		args.Operands[0])
}

func showEntity(ctx context.Context, args queryargs.Args, words []string) error {
	if len(words) == 0 {
		return queryargs.Fail("too few arguments for keyword:show")
	}
	entity, name, _ := strings.Cut(words[0], "=")
	name = strings.TrimSpace(name + " " + strings.Join(words[1:], " "))
	switch {
	case abbreviates(entity, "hostnames", 5):
		return showHostnames(os.Stdout, cmp.Or(name, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")))
	case abbreviates(entity, "hostlistsorted", 5):
		return showHostlist(os.Stdout, name, len(entity) > len("hostlist"))
	}
	clock, err := timetext.NewClock()
	if err != nil {
		return err
	}
	p := printer{out: os.Stdout, clock: clock, oneLine: args.Has("oneliner")}
	var describe func(context.Context, ebbv1.EbbServiceClient, string) error
	switch {
	case abbreviates(entity, "jobs", 1), abbreviates(entity, "jobid", 1):
		describe = p.showJobs
	case abbreviates(entity, "nodes", 1), abbreviates(entity, "nodename", 1):
		describe = p.showNodes
	case abbreviates(entity, "partitions", 1), abbreviates(entity, "partitionname", 1):
		describe = p.showPartitions
	case abbreviates(entity, "config", 1):
		describe = p.showConfig
	default:
		return queryargs.Fail("invalid entity:%.40s for keyword:show\nscontrol --help lists what Ebb can show", entity)
	}
	return command.OnCluster(func(api ebbv1.EbbServiceClient) error { return describe(ctx, api, name) })
}

func showHostnames(w io.Writer, list string) error {
	names, err := hostlist.Expand(list)
	if err != nil {
		return fmt.Errorf("the host list is %.80q: %w", list, err)
	}
	if len(names) == 0 {
		return errors.New("host list is empty")
	}
	_, err = fmt.Fprintln(w, show.Lines(strings.Join(names, "\n")))
	return err
}

// showHostlist takes names, or the absolute path of a file of names.
func showHostlist(w io.Writer, list string, sorted bool) error {
	if filepath.IsAbs(list) {
		const mostBytes = 16 << 20
		file, err := os.Open(list)
		if err != nil {
			return err
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
		if err != nil || len(content) > mostBytes {
			return cmp.Or(err, fmt.Errorf("%s has more than %d bytes, expected a list of nodes", list, mostBytes))
		}
		list = string(content)
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return fmt.Errorf("the host list is %.80q: %w", list, err)
	}
	if sorted {
		slices.SortFunc(names, nodeview.CompareNames)
	}
	_, err = fmt.Fprintln(w, show.Text(hostlist.Compress(names)))
	return err
}

func pingLine(state string) string {
	return fmt.Sprintf("Slurmctld(primary) at %s is %s\n", queryargs.Cluster, state)
}

func ping(ctx context.Context) error {
	err := command.OnCluster(func(api ebbv1.EbbServiceClient) error {
		_, err := api.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
		return err
	})
	fmt.Print(pingLine(map[bool]string{true: "UP", false: "DOWN"}[err == nil]))
	return err
}
