package trace

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

// A Point is a pool's peak demand in the hour that ends at some time since the series began.
type Point struct {
	End  time.Duration
	Pool work.Pool
	GPUs unit.GPUs
}

// ReadSeries reads hourly demand: a column named hour, which counts from 0, and one for each pool.
// An empty cell or a missing hour is a gap.
func ReadSeries(path string) ([]Point, error) {
	const hourColumn = "hour"
	var points []Point
	previous := -1
	err := table.Read(path, []string{hourColumn}, func(r *table.Row) {
		hour := r.Whole(hourColumn, 0, int(unit.MaxDuration/time.Hour))
		r.Expect(hour > previous, hourColumn, fmt.Sprint("an hour after ", previous))
		previous = hour
		for _, pool := range r.Names {
			column := strings.ToLower(pool)
			if column == hourColumn || column == "" || r.Text(column) == "" {
				continue
			}
			// Rounding first lets pass the dust that summing floats leaves around zero.
			x, isNumber := r.Float(column)
			gpus, ok := unit.GPUsOf(math.Round(x*1000) / 1000)
			r.Expect(isNumber && ok, column,
				"a number of GPUs such as 120 or 0.5, or nothing; every column but hour is a pool")
			points = append(points, Point{End: time.Duration(hour+1) * time.Hour, Pool: work.Pool(pool), GPUs: gpus})
		}
	})
	if err == nil && len(points) == 0 {
		err = fmt.Errorf("%s has no demand, expected a column of GPUs for each pool beside %s", path, hourColumn)
	}
	return points, err
}
