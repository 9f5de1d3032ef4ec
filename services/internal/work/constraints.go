package work

import "fmt"

// Traits are what jobs may choose a node by. Unlike the rest of its inventory, they can change
// while it has work.
type Traits struct {
	Labels Labels
}

// Equal reports whether nothing differs.
func (t Traits) Equal(other Traits) bool { return t.Labels == other.Labels }

// CheckTraits says what is wrong with the node's traits, if anything.
func (i Inventory) CheckTraits() error {
	if _, err := ParseLabels(i.Labels.Pairs()); err != nil {
		return fmt.Errorf("labels %w", err)
	}
	return nil
}

// Constraints are what a job asks of its nodes, besides room.
type Constraints struct {
	Models Models
	Labels Labels
}

// Accepts reports whether the job may run in the pool.
func (c Constraints) Accepts(pool Pool) bool { return c.Models.Accepts(pool) }

// Selective reports whether the job tells nodes of one pool and size apart.
func (s Shape) Selective() bool { return s.Labels != "" }

// A Mismatch is why a job cannot use a node, however empty.
type Mismatch uint8

// The mismatches, in the order in which they are looked for.
const (
	NoMismatch Mismatch = iota
	WrongModel
	MissingLabel
)

// String completes "nodes …".
func (m Mismatch) String() string {
	return [...]string{"that suit it", "of another GPU model", "without its labels"}[m]
}

// Refuses returns the first of the job's requirements that rules a node out.
func (s Shape) Refuses(node *Inventory) Mismatch {
	switch {
	case !s.Accepts(node.Pool):
		return WrongModel
	case !node.Labels.Include(s.Labels):
		return MissingLabel
	}
	return NoMismatch
}

// Minds reports whether a change to one of its nodes may spoil a plan that was made for the job.
func (s Shape) Minds(_, after Traits) bool {
	return !after.Labels.Include(s.Labels)
}
