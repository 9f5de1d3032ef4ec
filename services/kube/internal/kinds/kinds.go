// Package kinds has an adapter for each kind of workload that Ebb schedules. An adapter only locates the fields in an
// object. To add a kind, add its adapter to All, and add its resource to the Helm chart's webhook and ClusterRole.
package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ebb-scheduler/ebb/services/kube/core"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
)

// A Kind is the adapter for one.
type Kind struct {
	Name     string
	Resource kubeapi.Resource
	// Suspend is the path, below spec, of the flag that stops the workload. It is empty for a plain pod.
	Suspend []string
	// Roles returns the kinds of pod in a workload's spec, or why Ebb cannot schedule it.
	Roles func(object Fields) ([]Role, error)
	// Result reads a workload's status.
	Result func(status Fields) core.Result
	// Progressed, which may be nil, reports whether the status says that some pods have done their work.
	Progressed func(status Fields) bool
}

// A Role is some pods of a workload that are made from one template.
type Role struct {
	// Template has the pods' metadata and spec.
	Template Fields
	// Count is how many of them run at once.
	Count int
	// Job is the spec of the batch Job that makes the pods, or nil.
	Job Fields
}

// All lists the kinds.
func All() []*Kind { return []*Kind{job, jobSet, pyTorchJob, rayJob, Pod} }

// For returns the kind with a resource, or nil.
func For(r schema.GroupResource) *Kind {
	for _, kind := range All() {
		if kind.Resource.GroupResource() == r {
			return kind
		}
	}
	return nil
}

// Controlled reports whether the workload's pods are replaced after it has been suspended.
func (k *Kind) Controlled() bool { return len(k.Suspend) > 0 }

// byConditions reads a result from the two conditions that end a workload.
func byConditions(succeeded, failed string) func(Fields) core.Result {
	return func(status Fields) core.Result {
		for _, c := range status.List("conditions") {
			if kind := c.Text("type"); c.Text("status") == "True" && (kind == succeeded || kind == failed) {
				return core.Result{Finished: true, Failed: kind == failed, Message: c.Text("message")}
			}
		}
		return core.Result{}
	}
}
