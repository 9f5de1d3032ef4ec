package codec

import (
	"cmp"
	"math"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeTerminalSize returns nil for no terminal.
func EncodeTerminalSize(s work.TerminalSize) *ebbv1.TerminalSize {
	if !s.Exists() {
		return nil
	}
	return &ebbv1.TerminalSize{Rows: uint32(s.Rows), Columns: uint32(s.Columns)}
}

// DecodeTerminalSize takes a terminal that does not know its size to have 24 rows of 80.
func DecodeTerminalSize(s *ebbv1.TerminalSize) work.TerminalSize {
	if s == nil {
		return work.TerminalSize{}
	}
	return work.TerminalSize{
		Rows:    uint16(min(cmp.Or(s.GetRows(), 24), math.MaxUint16)),
		Columns: uint16(min(cmp.Or(s.GetColumns(), 80), math.MaxUint16)),
	}
}

func encodeWorkspace(w *work.Workspace) *ebbv1.WorkspaceSpec {
	if w == nil {
		return nil
	}
	return &ebbv1.WorkspaceSpec{GpuMillis: int64(w.GPUs), GpuModel: string(w.Models), ShortGpuModels: string(w.ShortModels)}
}

func decodeWorkspace(w *ebbv1.WorkspaceSpec) *work.Workspace {
	if w == nil {
		return nil
	}
	return &work.Workspace{
		GPUs: unit.GPUs(w.GetGpuMillis()), Models: work.Models(w.GetGpuModel()),
		ShortModels: work.Models(w.GetShortGpuModels()),
	}
}
