package work

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// A Bridge names a process that is the agent of all the nodes of one Kubernetes cluster.
type Bridge string

// Bridges with a meaning of their own.
const (
	// NoBridge is that of a node with its own agent, and of a job that needs one.
	NoBridge Bridge = ""
	// AnyBridge is that of a job which can run on any node.
	AnyBridge Bridge = "*"
	// DefaultBridge is the name of a bridge that has been given none.
	DefaultBridge Bridge = "kubernetes"
)

var (
	shortName    = lazy.Regexp(`^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$`)
	errShortName = errors.New("expected up to 30 lower-case letters, digits and dashes, such as us-east")
)

func parseShortName[T ~string](text string) (T, error) {
	if !shortName().MatchString(text) {
		return "", errShortName
	}
	return T(text), nil
}

// ParseBridge reads a bridge's name.
func ParseBridge(text string) (Bridge, error) { return parseShortName[Bridge](text) }

// Admits reports whether a job with this bridge may use a node with another.
func (b Bridge) Admits(node Bridge) bool { return b == node || b == AnyBridge }

// A TemplateName names a kind of node that Ebb may ask an autoscaler for.
type TemplateName string

// ParseTemplateName reads one.
func ParseTemplateName(text string) (TemplateName, error) { return parseShortName[TemplateName](text) }

// A Selector stands for what some workloads require of a node. Only their bridge knows what that is, and it lists
// among each node's traits the selectors that the node satisfies.
type Selector string

// MaxSelectors is how many selectors a node may satisfy.
const MaxSelectors = 512

// A NameSet is a set of selectors or of templates, kept as Models is.
type NameSet[T ~string] string

// NameSetOf returns the set of some names, unchecked.
func NameSetOf[T ~string](names []string) NameSet[T] { return NameSet[T](joinSet(names)) }

// Names returns the names in order.
func (s NameSet[T]) Names() []string { return splitSet(string(s)) }

// Has reports whether a name is in the set.
func (s NameSet[T]) Has(name T) bool { return NodeSet(s).Has(NodeName(name)) }

func (s NameSet[T]) check(most int) error {
	names := s.Names()
	if len(names) > most {
		return fmt.Errorf("has %d names, expected at most %d", len(names), most)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !shortName().MatchString(name) }); i >= 0 {
		return fmt.Errorf("has %.40q, %w", names[i], errShortName)
	}
	return nil
}

// MaxTemplates is how many node templates a cluster may have.
const MaxTemplates = 64

// Eligibility is where a workload's own requirements let it run. The zero Eligibility rules nothing out.
type Eligibility struct {
	Selector Selector
	// Templates are those whose nodes would satisfy the selector.
	Templates NameSet[TemplateName]
}

// CheckEligibility says what is wrong with it, if anything.
func (e Eligibility) CheckEligibility() error {
	return errors.Join(NameSet[Selector](e.Selector).check(1), e.Templates.check(MaxTemplates))
}

// A Workload is an object in a Kubernetes cluster that a job stands for.
type Workload struct {
	Bridge                     Bridge
	Kind, Namespace, Name, UID string
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

var objectName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)

// Check says what is wrong with it, if anything.
func (w Workload) Check() error {
	for _, part := range []string{w.Kind, w.Namespace, w.Name, w.UID} {
		if !objectName().MatchString(part) {
			return fmt.Errorf("has %.40q, expected up to 253 letters, digits and . _ -", part)
		}
	}
	return nil
}

func (t Traits) checkBridged() error {
	if t.Bridge == NoBridge {
		if t.Selectors != "" || t.MaxWorkers != 0 {
			return errors.New("it has selectors or max_workers, but no bridge")
		}
	} else if _, err := ParseBridge(string(t.Bridge)); err != nil {
		return fmt.Errorf("bridge is %.40q, %w", t.Bridge, err)
	}
	if err := t.Selectors.check(MaxSelectors); err != nil {
		return fmt.Errorf("selectors %w", err)
	}
	if err := NameSet[TemplateName](t.Template).check(1); err != nil {
		return fmt.Errorf("template %w", err)
	}
	return nil
}
