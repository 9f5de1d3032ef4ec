package cluster

import "github.com/ebb-scheduler/ebb/services/internal/domain/graph"

// A snapshot has to name the order of each tree.
func init() {
	graph.Register(byTurn)
	graph.Register(byPromise)
}
