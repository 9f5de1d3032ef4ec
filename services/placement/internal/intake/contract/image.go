package contract

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/imagename"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// contain gives a job the image that it asks for, if any, and keeps it to nodes that can run one.
func contain(s *cluster.State, asked string, spec *work.Spec) (err error) {
	if asked == "" {
		return nil
	}
	if spec.Image, err = imagename.Parse(asked); err != nil {
		return refusal.Invalid.Errorf("image is %.80q, %v", asked, err)
	}
	if !allowsImage(s, spec.Image) {
		return refusal.Invalid.Errorf("image is %q, expected one under jobs.image_prefixes: %s",
			spec.Image, list(s.Config.Jobs.ImagePrefixes))
	}
	if spec.Labels, err = work.ParseLabels(spec.Labels.With(work.RunsContainers).Pairs()); err != nil {
		return refusal.Invalid.Errorf("node_labels, with the one that an image needs, %v", err)
	}
	return nil
}
