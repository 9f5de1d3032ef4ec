// Package pods keeps a summary of every pod in the cluster, with the pod's status and the resources that it uses on its
// node.
package pods

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/core"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
)

// A Pod is the summary of one. It never changes.
type Pod struct {
	core.Pod
	Ref      kubeapi.Ref
	Node     string // empty until it is bound
	Requests work.Resources

	// Workload is the id of the workload that it belongs to, and Placeholder the template that it asks for.
	// Made is whether the bridge made it for a job with an image.
	Workload    WorkloadID
	Placeholder work.TemplateName
	Made        bool

	// Terms and OtherGates are those of a gated pod, which a pin must keep.
	Terms      []corev1.NodeSelectorTerm
	OtherGates []corev1.PodSchedulingGate

	// These are of a pod that the bridge made.
	OutputMark         string
	TerminationMessage string
}

// A WorkloadID is the value of a workload's label, within its namespace.
type WorkloadID kubeapi.Name

// WorkloadOf returns the id on a workload or one of its pods. It is zero if there is none.
func WorkloadOf(o metav1.Object) WorkloadID {
	if id := o.GetLabels()[keys.Workload]; id != "" {
		return WorkloadID{Namespace: o.GetNamespace(), Name: id}
	}
	return WorkloadID{}
}

// Mark returns the annotation of a worker's pod.
func Mark(w work.WorkerID) string { return fmt.Sprintf("%s.%d", w.Attempt, w.Rank) }

func parseMark(text string) (w work.WorkerID) {
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &w.Attempt.Job, &w.Attempt.Number, &w.Rank); err != nil || w.Rank < 0 {
		return work.WorkerID{}
	}
	return w
}

// Requests returns what a pod takes of its node, counting its init containers, sidecars and overhead.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
}

// Size returns the amounts that Ebb counts.
func Size(list corev1.ResourceList) work.Resources {
	gpus := list[keys.GPU]
	return work.Resources{
		GPUs: unit.GPUs(gpus.Value()) * unit.GPU, CPUs: unit.CPUs(list.Cpu().MilliValue()),
		Memory: unit.Bytes(list.Memory().Value()),
	}
}

// summarize trusts a pod's labels to say that the bridge made it only in the bridge's own namespace.
func summarize(pod *corev1.Pod, ownNamespace string) *Pod {
	p := &Pod{Ref: kubeapi.RefTo(pod), Node: pod.Spec.NodeName, Requests: Size(Requests(pod)), Workload: WorkloadOf(pod)}
	p.ID, p.Ended = core.PodID(pod.UID), pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if pod.DeletionGracePeriodSeconds != nil {
		p.Deleting, p.Grace = true, time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second
	}
	if pod.Namespace == ownNamespace {
		p.Made, p.Placeholder = pod.Labels[keys.Attempt] != "", work.TemplateName(pod.Labels[keys.Placeholder])
	}
	if !p.Made && p.Workload == (WorkloadID{}) {
		return p
	}
	p.Worker, p.OutputMark = parseMark(pod.Annotations[keys.Worker]), pod.Annotations[keys.Output]
	p.readGates(&pod.Spec)
	p.readConditions(pod.Status.Conditions)
	p.readContainers(&pod.Status)
	return p
}

// IsGate reports whether a scheduling gate is Ebb's.
func IsGate(gate corev1.PodSchedulingGate) bool { return gate.Name == keys.Gate }

func (p *Pod) readGates(spec *corev1.PodSpec) {
	p.Gated = slices.ContainsFunc(spec.SchedulingGates, IsGate)
	if !p.Gated {
		return
	}
	p.Worker = work.WorkerID{} // a mark that was copied from another pod
	p.OtherGates = slices.DeleteFunc(spec.SchedulingGates, IsGate)
	if required := RequiredAffinity(spec); required != nil {
		p.Terms = required.NodeSelectorTerms
	}
}

// RequiredAffinity returns a pod's required node affinity, or nil.
func RequiredAffinity(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// OnNode returns node affinity terms that allow only one node, and that only if the old terms do.
func OnNode(terms []corev1.NodeSelectorTerm, node string) *corev1.Affinity {
	terms = slices.Clone(terms)
	if len(terms) == 0 {
		terms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range terms {
		terms[i].MatchFields = append(slices.Clip(terms[i].MatchFields), corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
	return Requiring(terms...)
}

// Requiring returns the affinity for nodes that satisfy any of some terms.
func Requiring(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}}
}

// Pin returns the one write that gives a gated pod to a worker, and leaves it to kube-scheduler to bind.
func (p *Pod) Pin(w work.WorkerID, node string) kubeapi.Patch {
	return kubeapi.Patch{
		Annotations: map[string]string{keys.Worker: Mark(w)},
		Spec:        map[string]any{"schedulingGates": p.OtherGates, "affinity": OnNode(p.Terms, node)},
	}
}
