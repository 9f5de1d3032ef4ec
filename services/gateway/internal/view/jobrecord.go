package view

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
)

// maxPacked is the most bytes of a packed job. A larger one may share its long command with the rest of its array.
const maxPacked = 1024

// A jobRecord holds one job. Most jobs wait or have ended, and seldom change. Those are kept in their wire format,
// which takes a fifth of the memory.
type jobRecord struct {
	unpacked *ebbv1.Job // nil if it is packed
	packed   []byte
	// These are copies, so that a list can pass over most jobs without unpacking them.
	name  string
	state ebbv1.State
	class ebbv1.Class

	owner authz.Ownership // the budget's path is looked up when the job is read
	array *array          // nil for a lone job
}

// job returns the job. A change to it must be followed by store.
func (r *jobRecord) job() *ebbv1.Job {
	if r.unpacked != nil {
		return r.unpacked
	}
	job := &ebbv1.Job{}
	if err := proto.Unmarshal(r.packed, job); err != nil {
		panic(fmt.Sprintf("a job that the view packed cannot be unpacked: %v", err))
	}
	return job
}

// copy returns a job that shares nothing with the record.
func (r *jobRecord) copy() *ebbv1.Job {
	if r.unpacked != nil {
		return proto.CloneOf(r.unpacked)
	}
	return r.job()
}

func (r *jobRecord) store(job *ebbv1.Job) {
	r.unpacked, r.packed, r.name, r.state, r.class = job, nil, job.GetName(), job.GetState(), job.GetClass()
	if (r.state != ebbv1.State_STATE_QUEUED && !Ended(r.state)) || proto.Size(job) > maxPacked {
		return
	}
	if packed, err := (proto.MarshalOptions{UseCachedSize: true}).Marshal(job); err == nil {
		r.unpacked, r.packed = nil, packed
	}
}
