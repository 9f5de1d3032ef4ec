// Package sbcast implements Slurm's sbcast command, which copies a file to every node of a job.
package sbcast

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/srun"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

const usage = `Usage: sbcast [-f] [-j JOB] SOURCE DESTINATION

Copy a file to every node of this job, with its permissions. -f replaces a file that exists. This is Ebb's sbcast.
`

// The options after the first five only tune the transfer.
var options = getopt.Define(`force|f jobid|j= help usage version|V preserve|p compress|C? fanout|F= size|s= timeout|t=
	verbose|v`)

// store is what each node runs, with the destination, its mode, the source's name and whether to replace a file as
// arguments. It renames a whole copy into place, so the nodes may share a file system.
const store = `to=$1; [ -d "$to" ] && to=$to/$3
[ -n "$4" ] || [ ! -e "$to" ] || { echo "sbcast: error: $to exists on $SLURMD_NODENAME" >&2; exit 1; }
copy=$(mktemp "$to.XXXXXX") && cat > "$copy" && chmod "$2" "$copy" && mv -f "$copy" "$to"`

// Run is the command.
func Run(ctx context.Context, args []string) error {
	settings, paths, err := options.Anywhere(args)
	if err != nil {
		return err
	}
	force, job := os.Getenv("SBCAST_FORCE"), os.Getenv("SLURM_JOB_ID")
	for _, s := range settings {
		switch s.Name {
		case "help", "usage":
			_, err := fmt.Print(usage)
			return err
		case "version":
			_, err := fmt.Println(command.Version)
			return err
		case "force":
			force = "yes"
		case "jobid":
			job, _, _ = strings.Cut(s.Value, ".")
		}
	}
	if len(paths) != 2 || job == "" {
		return errors.New("expected a source and a destination, inside a job or with --jobid")
	}
	source, err := os.Open(paths[0])
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	os.Stdin = source
	return srun.Run(ctx, []string{
		"--jobid=" + job, "--quiet", "--overlap", "--overcommit", "--gres=none", "--mpi=none", "--export=ALL",
		"--ntasks=0", "--gpu-bind=none", "--ntasks-per-gpu=0", "--ntasks-per-node=1",
		"/bin/sh", "-c", store, "sbcast", paths[1], fmt.Sprintf("%o", info.Mode().Perm()), info.Name(), force,
	})
}
