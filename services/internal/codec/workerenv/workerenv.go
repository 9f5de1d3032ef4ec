// Package workerenv defines the environment variables and files that a worker gets, whether it runs directly on a node
// or in a pod.
package workerenv

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Variables that name places, which differ from node to node.
const (
	NoticeVariable  = "EBB_NOTICE_FILE"
	ProgramVariable = "EBB_BIN"
)

// Variables returns some defaults, under the variables for torchrun, under the job's own, under those that Ebb sets.
func Variables(defaults map[string]string, order *ebbv1.WorkerOrder, node work.NodeName) map[string]string {
	env := map[string]string{}
	maps.Copy(env, defaults)
	maps.Copy(env, torchrunVariables(order))
	maps.Copy(env, order.GetEnv())
	if !work.UserChoseThreads(env) {
		// torchrun starts a process for each GPU, and they all take this number.
		processes, err := strconv.Atoi(env["PET_NPROC_PER_NODE"])
		if err != nil {
			processes = len(order.GetDevices())
		}
		maps.Copy(env, work.DefaultThreads(int(unit.CPUs(order.GetCpuMillis())/unit.CPU), processes))
	}
	if array := order.GetArray(); array != nil {
		env["EBB_ARRAY_ID"], env["EBB_ARRAY_INDEX"] = fmt.Sprint(array.GetId()), fmt.Sprint(array.GetIndex())
	}
	maps.Copy(env, map[string]string{
		"EBB_JOB_ID":        fmt.Sprint(order.GetAttempt().GetJob()),
		"EBB_ATTEMPT":       fmt.Sprint(order.GetAttempt().GetNumber()),
		"EBB_RESTART_COUNT": fmt.Sprint(max(1, order.GetAttempt().GetNumber()) - 1),
		"EBB_RANK":          fmt.Sprint(order.GetWorker()),
		"EBB_WORKERS":       fmt.Sprint(order.GetWorkers()),
		"EBB_ADDRESSES":     addresses(order.GetGang()),
		"EBB_NODE":          string(node),
	})
	return env
}

// ReportScript is ebb report for a container, whose image may lack the libraries that this program needs. It writes
// the time into the file, since that is all that Kubernetes keeps of it once the container has ended.
const ReportScript work.Script = `#!/bin/sh
now=$(date +%s 2> /dev/null)
case "$*" in
"report checkpoint") echo "$now" > "$` + work.CheckpointVariable + `" ;;
"report working") echo "$now" > "$` + work.WorkingVariable + `" ;;
*) echo 'ebb: in a container, expected "report checkpoint" or "report working"' >&2; exit 2 ;;
esac
`

// Notice returns the content of the file that tells a worker that it must stop.
func Notice(deadline time.Time, outcome work.Outcome, reason string) ([]byte, error) {
	data, err := json.Marshal(struct {
		Deadline     time.Time `json:"deadline"`
		DeadlineUnix int64     `json:"deadline_unix"`
		Cause        string    `json:"cause"`
		Reason       string    `json:"reason"`
	}{deadline.UTC().Truncate(time.Second), deadline.Unix(), outcome.String(), reason})
	return append(data, '\n'), err
}
