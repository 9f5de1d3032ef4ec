package sbatch

import (
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// mailTypes gives the occasions for each of Slurm's. The others have no equivalent.
var mailTypes = map[string][]ebbv1.Occasion{
	"NONE":           nil,
	"BEGIN":          {ebbv1.Occasion_OCCASION_STARTED},
	"END":            {ebbv1.Occasion_OCCASION_ENDED},
	"FAIL":           {ebbv1.Occasion_OCCASION_FAILED},
	"TIME_LIMIT":     {ebbv1.Occasion_OCCASION_FAILED},
	"INVALID_DEPEND": {ebbv1.Occasion_OCCASION_FAILED},
	"REQUEUE":        {ebbv1.Occasion_OCCASION_EVICTED},
	"ALL":            {ebbv1.Occasion_OCCASION_STARTED, ebbv1.Occasion_OCCASION_ENDED, ebbv1.Occasion_OCCASION_EVICTED},
}

func (r *reader) mailType(text string) error {
	var occasions []ebbv1.Occasion
	for name := range strings.SplitSeq(strings.ToUpper(text), ",") {
		some, known := mailTypes[name]
		if !known {
			r.note("--mail-type=%.40s is ignored: Ebb sends email for BEGIN, END, FAIL and REQUEUE, once for an array", name)
		}
		occasions = append(occasions, some...)
	}
	r.Request.Notify = &ebbv1.NotificationChoice{Occasions: occasions, Address: r.mailAddress}
	return nil
}

// mailUser asks for no email by itself, as in Slurm.
func (r *reader) mailUser(address string) error {
	r.mailAddress = address
	if r.Request.Notify != nil {
		r.Request.Notify.Address = address
	}
	return nil
}
