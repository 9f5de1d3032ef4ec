package snapshot

import (
	"context"
	"time"
)

// A Bucket stores snapshots. It is safe for concurrent use.
type Bucket interface {
	// List returns the snapshots of a kind, or with the empty kind all snapshots, newest first.
	List(ctx context.Context, kind string) ([]Object, error)
	// Get returns a snapshot's content, or an error if that is not what was written.
	Get(ctx context.Context, o Object) ([]byte, error)
	// Beginning returns at least the first line of the content, without checking it.
	Beginning(ctx context.Context, o Object) ([]byte, error)
	// Put replaces the snapshot of that name with one that was folded when the log had so many bytes.
	Put(ctx context.Context, name Name, logBytes uint64, content []byte) error
	// Sweep removes damaged and superseded snapshots, and the parts of writes that were abandoned that long ago.
	Sweep(ctx context.Context, abandoned time.Duration) error
}

// A Name says what a snapshot is of. Its Variant stands for the version and the settings.
type Name struct{ Kind, Variant string }

func (n Name) String() string { return n.Kind + "/" + n.Variant }

// An Object describes a stored snapshot.
type Object struct {
	Name
	ID             string // differs for each write
	Size, LogBytes uint64
	Incomplete     bool
}
