package contract

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/imagename"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Disallowed says why the config in force would refuse a job that was accepted earlier, because its
// user, its class or its image has lost permission. It is empty if the job may still start.
func Disallowed(s *cluster.State, j *cluster.Job) string {
	if j.Workload == nil && !membership.MaySubmit(s.Directory.Person(j.User), j.Payer) {
		return fmt.Sprintf("%s is no longer a member of budget %s", j.User, j.Payer.Path)
	}
	for b := range j.Payer.Lineage() {
		if !allowsClass(b, j.Class) {
			return fmt.Sprintf("budget %s no longer allows the class %s", b.Path, j.Class)
		}
	}
	if j.Image != "" && !allowsImage(s, j.Image) {
		return "its image is no longer under jobs.image_prefixes"
	}
	return ""
}

func allowsClass(b *cluster.Budget, class work.Class) bool {
	return len(b.Classes) == 0 || slices.Contains(b.Classes, class)
}

func allowsImage(s *cluster.State, image work.Image) bool {
	allowed := s.Config.Jobs.ImagePrefixes
	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(p work.ImagePrefix) bool { return imagename.Covers(p, image) })
}
