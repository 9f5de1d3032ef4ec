package work

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A TerminalSize is in characters. The zero TerminalSize stands for no terminal.
type TerminalSize struct{ Rows, Columns uint16 }

// Exists reports whether there is a terminal.
func (s TerminalSize) Exists() bool { return s != TerminalSize{} }

// HangUpGrace is how long before it is killed an interactive job gets SIGHUP.
const HangUpGrace = 2 * time.Second

// A Workspace is an interactive job that is held instead of ending, and can run with its GPUs or without them.
// These are the GPUs that it was created with.
type Workspace struct {
	GPUs                unit.GPUs
	Models, ShortModels Models
}

// WorkspaceDir returns the folder, under its working directory, in which the workspace with a job id keeps its history.
func WorkspaceDir(job string) string { return ".ebb-workspace-" + job }
