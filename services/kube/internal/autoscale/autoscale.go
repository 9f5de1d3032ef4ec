// Package autoscale tells a Kubernetes cluster's autoscaler which nodes Ebb wants. It requests each missing node by
// creating a placeholder pod that would fill the node. It also marks the nodes that must not be removed.
package autoscale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/eligibility"
	"github.com/ebb-scheduler/ebb/services/kube/internal/imagepods"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/nodes"
	"github.com/ebb-scheduler/ebb/services/kube/internal/orders"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
	"github.com/ebb-scheduler/ebb/services/kube/internal/queue"
)

// Dependencies are a Scaler's.
type Dependencies struct {
	API       *kubeapi.Client
	Book      *orders.Book
	Pods      *pods.Store
	Nodes     *nodes.Store
	Templates *imagepods.Templates

	Namespace, PriorityClass, Image string
}

// A Scaler is safe for concurrent use.
type Scaler struct {
	Dependencies
	queue queue.Queue[string]
}

// pause lets changes collect, since each review looks at every node.
const pause = 200 * time.Millisecond

// New returns one that lasts until the context ends.
func New(ctx context.Context, d Dependencies) *Scaler { return &Scaler{d, queue.New[string](ctx)} }

// Touch has the cluster reviewed soon.
func (s *Scaler) Touch() { s.queue.AddAfter("autoscaling", pause) }

// Start begins the work, once all that it reads is complete.
func (s *Scaler) Start(ctx context.Context, crew *queue.Crew) {
	s.queue.Start(ctx, crew, 1, func(ctx context.Context, _ string) error { return s.review(ctx) })
}

func (s *Scaler) review(ctx context.Context) (failures error) {
	joined, kept := map[work.TemplateName][]string{}, map[work.TemplateName]int{}
	// Nodes are read once. A node that joined in between would lose its placeholder, and still count as missing.
	for _, n := range s.Book.Nodes() {
		node := s.Nodes.Get(n.Node)
		if n.Template == "" || node == nil {
			continue
		}
		joined[n.Template] = append(joined[n.Template], node.Ref.Name)
		if !n.Retiring {
			kept[n.Template]++
		}
		failures = errors.Join(failures, s.mark(ctx, node, !n.Retiring || len(s.Book.JobsOn(n.Node)) > 0))
	}
	missing := map[work.TemplateName]int{}
	for _, t := range s.Book.Templates() {
		missing[t.Name] = t.Wanted - kept[t.Name]
	}

	// A placeholder stays for as long as it is needed, because an autoscaler may start another node for its
	// replacement. Those that have a node are kept first.
	placeholders := s.Pods.Placeholders()
	slices.SortFunc(placeholders, func(a, b *pods.Pod) int {
		return cmp.Or(cmp.Compare(b.Node, a.Node), cmp.Compare(a.Ref.Name, b.Ref.Name))
	})
	taken := map[string]bool{}
	for _, p := range placeholders {
		taken[p.Ref.Name] = true
		inEbb := slices.Contains(joined[p.Placeholder], p.Node)
		switch {
		case p.Deleting:
		case missing[p.Placeholder] > 0 && !inEbb && !p.Ended:
			missing[p.Placeholder]--
		default:
			err := s.API.Delete(ctx, kubeapi.Pods, p.Ref.AnyVersion(), 0)
			failures = errors.Join(failures, kubeapi.UnlessOutdated(err))
		}
	}
	for _, t := range s.Book.Templates() {
		for number := 0; missing[t.Name] > 0; number++ {
			if pod := s.placeholder(t.NodeTemplate, number, joined[t.Name]); !taken[pod.Name] {
				missing[t.Name]--
				failures = errors.Join(failures, kubeapi.UnlessExists(s.API.Create(ctx, kubeapi.Pods, pod)))
			}
		}
	}
	return failures
}

// mark tells autoscalers whether they must keep a node. They would otherwise remove one that Ebb holds for a forecast,
// or for a gang whose other nodes have yet to come.
func (s *Scaler) mark(ctx context.Context, node *nodes.Node, keep bool) error {
	if node.Kept == keep {
		return nil
	}
	value := ""
	if keep {
		value = "true"
	}
	patch := kubeapi.Patch{Annotations: map[string]string{nodes.NoScaleDown: value, keys.DoNotDisrupt: value}}
	return kubeapi.UnlessOutdated(s.API.Patch(ctx, kubeapi.Nodes, node.Ref.AnyVersion(), patch))
}

// placeholder returns a pod that only a new node of a template could take.
func (s *Scaler) placeholder(t config.NodeTemplate, number int, joined []string) *corev1.Pod {
	gpus := corev1.ResourceList{keys.GPU: *resource.NewQuantity(int64(t.Size.GPUs.Devices()), resource.DecimalSI)}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: eligibility.LabelsOf(t), PriorityClassName: s.PriorityClass,
		Tolerations:                   append(slices.Clip(s.Templates.For("").Spec.Tolerations), eligibility.TolerateGPUs()),
		TerminationGracePeriodSeconds: new(int64(1)), AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: "pause", Image: s.Image, Resources: corev1.ResourceRequirements{Limits: gpus}}},
	}}
	imagepods.Confine(&pod.Spec, &pod.Spec.Containers[0], "")
	pod.Namespace, pod.Name = s.Namespace, fmt.Sprintf("ebb-placeholder-%s-%d", t.Name, number)
	pod.Labels = map[string]string{keys.Placeholder: string(t.Name)}
	var term corev1.NodeSelectorTerm
	for _, name := range joined {
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{name},
		})
	}
	if t.Labels == "" { // nothing else would tell the autoscaler which kind of node to start
		term.MatchExpressions = []corev1.NodeSelectorRequirement{
			{Key: keys.GPUProduct, Operator: corev1.NodeSelectorOpIn, Values: eligibility.ProductsOf(t.Pool)},
		}
	}
	if len(term.MatchFields)+len(term.MatchExpressions) > 0 {
		pod.Spec.Affinity = pods.Requiring(term)
	}
	return pod
}
