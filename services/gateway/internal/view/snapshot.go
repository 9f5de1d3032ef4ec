package view

import (
	"context"
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// Resume is New, but as of the view's snapshot if there is one. It has more taken until the context ends.
func Resume(ctx context.Context, snapshots *snapshot.Store, log port.LogReader, maxFinished int) *View {
	kind := snapshot.Kind{Name: "view", Settings: fmt.Sprint(maxFinished)}
	v, _ := snapshot.Load(ctx, snapshots, kind, func() (*View, snapshot.State) {
		v := New(log, maxFinished)
		return v, v.Folded()
	})
	snapshots.Keep(ctx, kind, func() snapshot.State { return New(log, maxFinished).Folded() })
	return v
}

// Folded returns what the log builds. To change it is safe only while the view is not in use.
func (v *View) Folded() snapshot.State { return (*folder)(v) }
