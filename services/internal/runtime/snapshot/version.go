package snapshot

import "fmt"

// A build writes snapshots of Version, and loads those of OldestVersion or later, up to its own.
//
// Raise Version when the log or a snapshot gains a field, so that an earlier build does not load
// what it could not have folded. Raise OldestVersion to it as well if an existing log now folds to
// other facts, or if the new field must be filled from old events. The stored snapshots in
// services/ebb/testdata/snapshots fail their test until one or the other is done.
const (
	Version       = 3
	OldestVersion = 2
)

type versions struct{ oldest, own int }

func (v versions) nameOf(kind Kind) Name { return nameAt(kind, v.own) }

func (v versions) loads(kind Kind, name Name) bool {
	for version := v.oldest; version <= v.own; version++ {
		if name == nameAt(kind, version) {
			return true
		}
	}
	return false
}

func nameAt(kind Kind, version int) Name {
	return Name{Kind: kind.Name, Variant: fmt.Sprintf("v%d-%s", version, kind.Settings)}
}
