// Package podio communicates with the pods of jobs that have a container image. It collects their output and progress
// reports, gives them notice to stop, and serves the sessions of ebb exec.
package podio

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/remotecommand"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec/workerenv"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
)

const (
	// A worker's exit is reported once its output is stored, or once storing it has taken this long.
	outputPatience = 10 * time.Second
	// A worker is asked for its reports often at first, and then ever less, until it is given notice.
	firstPoll, lastPoll = time.Second, 30 * time.Second
	// noticeTimeout is how long a pod's signal waits for its notice file.
	noticeTimeout = 2 * time.Second
)

// Clients are what pods are reached through.
type Clients struct {
	API *kubeapi.Client
	Ebb ebbv1.AgentServiceClient
}

// A Follower ships one worker's output, and collects its reports. It is safe for concurrent use.
type Follower struct {
	Clients
	pod       kubeapi.Ref
	worker    work.WorkerID
	node      work.NodeName
	startedAt time.Time
	changed   func()

	over    context.Context // ends when the pod has
	setOver context.CancelFunc
	shipped atomic.Bool
	noticed chan struct{}

	mu       sync.Mutex
	progress work.Progress
}

// Follow begins to follow a pod that has started, until the context ends. It calls a function when it has news.
func (c Clients) Follow(ctx context.Context, p *pods.Pod, node work.NodeName, changed func()) *Follower {
	f := &Follower{
		Clients: c, pod: p.Ref.AnyVersion(), worker: p.Worker, node: node, startedAt: p.StartedAt, changed: changed,
		noticed: make(chan struct{}, 1),
	}
	f.over, f.setOver = context.WithCancel(ctx)
	f.Observe(p)
	shipping, giveUp := context.WithCancel(ctx)
	context.AfterFunc(f.over, func() { time.AfterFunc(outputPatience, giveUp) })
	go func() {
		start := parseMark(p.OutputMark)
		(&shipper{Follower: f, stored: start, written: start}).run(shipping)
		f.shipped.Store(true)
		changed()
	}()
	go f.poll()
	return f
}

// Observe takes in the pod's state. Its last checkpoint outlives it as its termination message.
func (f *Follower) Observe(p *pods.Pod) {
	if p.Over() {
		f.End()
		f.note(work.Progress{CheckpointedAt: parseTime(p.TerminationMessage)})
	}
}

// End says that the pod can print no more.
func (f *Follower) End() { f.setOver() }

// Shipped reports whether there is no more output worth waiting for.
func (f *Follower) Shipped() bool { return f.shipped.Load() }

// Progress returns what the worker has reported.
func (f *Follower) Progress() work.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.progress
}

func (f *Follower) note(p work.Progress) (news bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.progress
	f.progress.WorkingAt = cmp.Or(before.WorkingAt, p.WorkingAt)
	if p.CheckpointedAt.After(f.startedAt.Add(time.Second)) { // the kubelet makes that file before the start
		f.progress.CheckpointedAt = unit.Later(before.CheckpointedAt, p.CheckpointedAt)
	}
	return f.progress != before
}

// parseTime reads whole seconds. It rounds up, so that a checkpoint on a notice does not seem to come before it.
func parseTime(text string) time.Time {
	seconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds+1, 0)
}

// reportsScript prints when each of the two files was last touched, or an empty line.
const reportsScript = `for file in "$` + work.CheckpointVariable + `" "$` + work.WorkingVariable + `"; do
	stat -c %Y "$file" 2> /dev/null || echo
done`

func (f *Follower) poll() {
	for pause, longest := firstPoll, lastPoll; ; pause = min(2*pause, longest) {
		select {
		case <-time.After(pause):
		case <-f.noticed:
			longest = firstPoll
		case <-f.over.Done():
			return
		}
		output, _ := f.run(f.over, lastPoll, "sh", "-c", reportsScript) // an image without a shell cannot report
		checkpoint, working, _ := strings.Cut(output, "\n")
		if f.note(work.Progress{CheckpointedAt: parseTime(checkpoint), WorkingAt: parseTime(working)}) {
			f.changed()
		}
	}
}

// PostNotice writes the worker's notice file, if its image has a shell and its node answers in time.
func (f *Follower) PostNotice(ctx context.Context, notice []byte) {
	const file = `"$` + workerenv.NoticeVariable + `"`
	const script = `[ -e ` + file + ` ] || { printf %s "$1" > ` + file + `.new && mv ` + file + `.new ` + file + `; }`
	_, _ = f.run(ctx, noticeTimeout, "sh", "-c", script, "sh", string(notice))
	select {
	case f.noticed <- struct{}{}:
	default:
	}
}

func (f *Follower) run(ctx context.Context, timeout time.Duration, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		streams := remotecommand.StreamOptions{Stdout: writer}
		writer.CloseWithError(f.API.Exec(ctx, f.pod, pods.WorkerContainer, command, streams))
	}()
	output, err := io.ReadAll(io.LimitReader(reader, 1<<10)) // the image decides what its shell prints
	return string(output), err
}
