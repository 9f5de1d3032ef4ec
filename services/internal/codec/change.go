package codec

import (
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ChangedFields returns those that an update's mask names or, if it has none, those that it gives.
func ChangedFields(r *ebbv1.UpdateJobRequest) ([]work.Field, error) {
	var known []string
	var changed []work.Field
	message, mask := r.ProtoReflect(), r.GetUpdateMask().GetPaths()
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		name := fields.Get(i).TextName()
		if name == "id" || name == "update_mask" {
			continue
		}
		known = append(known, name)
		if slices.Contains(mask, name) || (len(mask) == 0 && message.Has(fields.Get(i))) {
			changed = append(changed, work.Field(name))
		}
	}
	for _, path := range mask {
		if !slices.Contains(known, path) {
			return nil, refusal.Invalid.Errorf("update_mask has %.60q, expected some of: %s",
				path, strings.Join(known, ", "))
		}
	}
	if len(changed) == 0 {
		return nil, refusal.Invalid.Errorf("there is nothing to change, expected some of: %s",
			strings.Join(known, ", "))
	}
	return changed, nil
}

// DecodeChange returns what an update asks for, except its dependencies, which the gateway looks up.
func DecodeChange(r *ebbv1.UpdateJobRequest) (work.Change, error) {
	fields, err := ChangedFields(r)
	if err != nil {
		return work.Change{}, err
	}
	to, err := DecodeRequest("", &ebbv1.SubmitJobRequest{
		Name: r.GetName(), Priority: r.GetPriority(), TimeLimit: r.GetTimeLimit(), Estimate: r.GetEstimate(),
		Budget: r.GetBudget(), Class: r.GetClass(), MinRuntime: r.GetMinRuntime(), Guarantee: r.GetGuarantee(),
		Gpus: r.Gpus, GpusPerWorker: r.GpusPerWorker, Workers: r.Workers, MinWorkers: r.MinWorkers, Cpus: r.Cpus,
		MemoryBytes: r.MemoryBytes,
	})
	to.Array.Limit = int(r.GetArrayLimit())
	return work.Change{Fields: fields, To: to}, err
}
