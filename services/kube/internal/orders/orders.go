// Package orders keeps Ebb's latest instructions to the bridge: the bridge's jobs, its nodes, and how many nodes Ebb
// wants.
package orders

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/core"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
)

// A Job is one that has not ended, and stands for a workload or has workers on the bridge's nodes. It never changes.
type Job struct {
	*ebbv1.BridgedJob
	ID work.JobID
	// Order is nil unless the job has an attempt.
	Order *core.Order
}

func decodeJob(job *ebbv1.BridgedJob) *Job {
	j := &Job{BridgedJob: job, ID: work.JobID(job.GetId())}
	if len(job.GetWorkers()) == 0 {
		return j
	}
	first := j.First()
	j.Order = &core.Order{
		Attempt: codec.DecodeAttemptID(first.GetAttempt()), Started: first.GetStarted(),
		NoticeAt: codec.DecodeTime(job.GetNoticeTime()), LastReport: codec.DecodeTime(job.GetLastReportTime()),
		Grace: kubeapi.WholeGrace(cmp.Or(first.GetKillWithin(), first.GetNotice()).AsDuration()),
	}
	for _, w := range job.GetWorkers() {
		j.Order.Nodes = append(j.Order.Nodes, work.NodeName(w.GetNode()))
	}
	return j
}

// First returns the order of the first worker, which has what all of them share.
func (j *Job) First() *ebbv1.WorkerOrder { return j.GetWorkers()[0].GetOrder() }

// Nodes returns those of its attempt, by rank. The job may be nil.
func (j *Job) Nodes() []work.NodeName {
	if j == nil || j.Order == nil {
		return nil
	}
	return j.Order.Nodes
}

// Has reports whether a worker is one of its present attempt. The job may be nil.
func (j *Job) Has(w work.WorkerID) bool {
	return j != nil && j.Order != nil && j.Order.Attempt == w.Attempt && w.Rank < len(j.Order.Nodes)
}

// Ended reports whether a job is over.
func Ended(job *ebbv1.BridgedJob) bool { return job.GetState() >= ebbv1.State_STATE_SUCCEEDED }

// A Node is one of the bridge's, as Ebb knows it.
type Node struct {
	work.Inventory
	Retiring bool
}

// A Template is a kind of node, and how many of them Ebb wants.
type Template struct {
	config.NodeTemplate
	Wanted int
}

// News is what one update has changed.
type News struct {
	// Jobs has each job that has changed as it was and as it is. Either may be nil.
	Jobs  []struct{ Before, After *Job }
	Nodes []work.NodeName
	// Templates is whether a template has changed, apart from the number wanted.
	Templates bool
}

// A Book has the orders. It is safe for concurrent use.
type Book struct {
	mu         sync.RWMutex
	jobs       map[work.JobID]*Job
	byWorkload map[types.UID]*Job
	onNode     map[work.NodeName]map[work.JobID]*Job
	nodes      map[work.NodeName]Node
	templates  []Template
}

// NewBook returns an empty one.
func NewBook() *Book {
	return &Book{
		jobs: map[work.JobID]*Job{}, byWorkload: map[types.UID]*Job{},
		onNode: map[work.NodeName]map[work.JobID]*Job{}, nodes: map[work.NodeName]Node{},
	}
}

// Apply takes in an update. If it is whole, whatever it leaves out is gone.
func (b *Book) Apply(u *ebbv1.BridgeUpdate, whole bool) (news News) {
	b.mu.Lock()
	defer b.mu.Unlock()
	jobs := map[work.JobID]*Job{}
	if whole {
		for id := range b.jobs {
			jobs[id] = nil
		}
		news.Nodes = slices.Collect(maps.Keys(b.nodes))
		clear(b.nodes)
	}
	for _, job := range u.GetJobs() {
		jobs[work.JobID(job.GetId())] = decodeJob(job)
	}
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		news.Jobs = append(news.Jobs, struct{ Before, After *Job }{b.jobs[id], jobs[id]})
		b.remove(id)
		b.add(jobs[id])
	}
	for _, node := range u.GetNodes() {
		n := Node{codec.DecodeInventory(node.GetInventory()), node.GetRetiring()}
		b.nodes[n.Node], news.Nodes = n, append(news.Nodes, n.Node)
	}
	for _, name := range u.GetRemovedNodes() {
		delete(b.nodes, work.NodeName(name))
		news.Nodes = append(news.Nodes, work.NodeName(name))
	}
	templates := codec.Each(u.GetTemplates(), func(t *ebbv1.TemplateOrder) Template {
		return Template{codec.DecodeTemplate(t.GetTemplate()), int(t.GetWanted())}
	})
	news.Templates = !slices.EqualFunc(b.templates, templates, func(a, b Template) bool {
		return a.NodeTemplate == b.NodeTemplate
	})
	b.templates = templates
	return news
}

func (b *Book) add(j *Job) {
	if j == nil || Ended(j.BridgedJob) || (j.GetWorkload() == nil && j.Order == nil) {
		return
	}
	b.jobs[j.ID] = j
	if w := j.GetWorkload(); w != nil {
		b.byWorkload[types.UID(w.GetUid())] = j
	}
	for _, node := range j.Nodes() {
		if b.onNode[node] == nil {
			b.onNode[node] = map[work.JobID]*Job{}
		}
		b.onNode[node][j.ID] = j
	}
}

func (b *Book) remove(id work.JobID) {
	j := b.jobs[id]
	if j == nil {
		return
	}
	delete(b.jobs, id)
	delete(b.byWorkload, types.UID(j.GetWorkload().GetUid()))
	for _, node := range j.Nodes() {
		delete(b.onNode[node], id)
		if len(b.onNode[node]) == 0 {
			delete(b.onNode, node)
		}
	}
}

// Job returns nil if there is no such job, or it has ended.
func (b *Book) Job(id work.JobID) *Job {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.jobs[id]
}

// JobOf returns the job of a workload, or nil.
func (b *Book) JobOf(workload types.UID) *Job {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.byWorkload[workload]
}

// JobsOn returns the jobs that have workers on a node.
func (b *Book) JobsOn(node work.NodeName) []*Job {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.onNode[node]))
}

// Node returns a node, if Ebb has it.
func (b *Book) Node(name work.NodeName) (_ Node, known bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	n, known := b.nodes[name]
	return n, known
}

// Nodes returns all that Ebb has.
func (b *Book) Nodes() []Node {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.nodes))
}

// Templates returns the bridge's node templates. The caller must not change them.
func (b *Book) Templates() []Template {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.templates
}
