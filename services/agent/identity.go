package agent

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An identity tells the cluster that a restarted agent is the same one, which still has its workers.
type identity struct {
	AgentID string
	Node    work.NodeName
}

func (a *Agent) identityFile() record.File[identity] {
	return record.File[identity](filepath.Join(string(a.root), "identity.json"))
}

func (a *Agent) identify(name work.NodeName) error {
	file := a.identityFile()
	id, found, err := file.Load()
	if found && id.AgentID == "" {
		err = fmt.Errorf("%s is damaged", file)
	}
	if err != nil {
		return fmt.Errorf("%w; delete it and its copy to have the node join as a new agent, "+
			"which requeues the jobs that it was running", err)
	}
	if !found {
		host, err := os.Hostname()
		if err != nil {
			return err
		}
		id = identity{AgentID: rand.Text(), Node: work.NodeName(host)}
	}
	a.Inventory.Node, a.Inventory.AgentID = cmp.Or(name, id.Node), id.AgentID
	// Storing a known identity only repairs its copy, which must not keep an agent with a full disk from starting.
	if err := file.StoreDurably(id); err != nil && !found {
		return err
	}
	return nil
}

func (a *Agent) keepName() {
	if err := a.identityFile().StoreDurably(identity{AgentID: a.Inventory.AgentID, Node: a.Inventory.Node}); err != nil {
		a.logger.Warn("the node's name could not be kept; give it again next time", "error", err)
	}
}
