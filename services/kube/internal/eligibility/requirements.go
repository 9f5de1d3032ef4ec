// Package eligibility works out which nodes a workload's pods could be bound to, so that Ebb does not place the job, or
// evict other jobs for it, on any other node. Ebb refers to each set of requirements only by a name, which is called
// its selector.
package eligibility

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/orders"
	"github.com/ebb-scheduler/ebb/services/kube/internal/pods"
)

// A Rule is what one pod template, or one volume, requires of a node.
type Rule struct {
	Labels   map[string]string    `json:",omitempty"`
	Affinity *corev1.NodeSelector `json:",omitempty"`
	// Tolerations is nil for a volume, which does not mind taints.
	Tolerations []corev1.Toleration `json:",omitempty"`
	// Devices are the extended resources, other than GPUs, that a pod asks for.
	Devices corev1.ResourceList `json:",omitempty"`
}

// TolerateGPUs lets a pod onto nodes that are tainted to keep other work off their GPUs.
func TolerateGPUs() corev1.Toleration {
	return corev1.Toleration{Key: keys.GPU, Operator: corev1.TolerationOpExists}
}

// RuleOf returns the rule of a pod that has some requests.
func RuleOf(spec *corev1.PodSpec, requests corev1.ResourceList) Rule {
	rule := Rule{
		Labels: spec.NodeSelector, Affinity: pods.RequiredAffinity(spec),
		Tolerations: append(slices.Clip(spec.Tolerations), TolerateGPUs()), Devices: maps.Clone(requests),
	}
	maps.DeleteFunc(rule.Devices, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name == keys.GPU || !strings.Contains(string(name), "/")
	})
	if len(rule.Devices) == 0 {
		rule.Devices = nil
	}
	return rule
}

// Requirements are the rules that a node must all satisfy.
type Requirements []Rule

// Selector returns the name by which Ebb knows them.
func (r Requirements) Selector() work.Selector {
	text, _ := json.Marshal(r) // these types always encode, with their maps in order
	sum := sha256.Sum256(text)
	return work.Selector(hex.EncodeToString(sum[:8]))
}

// A Matcher reports whether a node satisfies some requirements.
type Matcher func(*corev1.Node) bool

// Matcher parses the requirements once.
func (r Requirements) Matcher() Matcher {
	affinities := codec.Each(r, func(rule Rule) nodeaffinity.RequiredNodeAffinity {
		affinity := &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: rule.Affinity},
		}
		return nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{
			Spec: corev1.PodSpec{NodeSelector: rule.Labels, Affinity: affinity},
		})
	})
	return func(node *corev1.Node) bool {
		for i, rule := range r {
			if matches, _ := affinities[i].Match(node); !matches || !rule.fits(node) { // a bad term matches nothing
				return false
			}
		}
		return true
	}
}

func (rule Rule) fits(node *corev1.Node) bool {
	for name, wanted := range rule.Devices {
		if offered := node.Status.Allocatable[name]; node.Name != "" && offered.Cmp(wanted) < 0 {
			return false
		}
	}
	_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(node.Spec.Taints, rule.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	return rule.Tolerations == nil || !repelled
}

// Templates returns those whose new nodes would satisfy the matcher, as far as a template tells. A new node is taken
// to have every device that a pod may ask for.
func (m Matcher) Templates(templates []orders.Template) work.NameSet[work.TemplateName] {
	var names []string
	for _, t := range templates {
		node := &corev1.Node{}
		node.Labels = LabelsOf(t.NodeTemplate)
		node.Labels[corev1.LabelOSStable] = "linux"
		for _, product := range ProductsOf(t.Pool) {
			node.Labels[keys.GPUProduct] = product
			if m(node) {
				names = append(names, string(t.Name))
			}
		}
	}
	return work.NameSetOf[work.TemplateName](names)
}

// LabelsOf returns the labels that a new node of a template has.
func LabelsOf(t config.NodeTemplate) map[string]string {
	labels := map[string]string{keys.Managed: "true"}
	for _, pair := range t.Labels.Pairs() {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	return labels
}

// ProductsOf returns the values of the product label that put a node in a pool.
func ProductsOf(pool work.Pool) []string { return []string{string(pool), "NVIDIA-" + string(pool)} }
