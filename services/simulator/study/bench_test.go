package study

import (
	"fmt"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

func BenchmarkRun(b *testing.B) {
	s := &study{Options: Options{ErrorModel: MeanUnbiased}}
	for _, mix := range []Mix{Small, GangHeavy} {
		for _, policy := range []config.Policy{
			config.FCFS, config.EASY, config.SRPT, config.ServerFilling, config.Ebb,
		} {
			b.Run(fmt.Sprint(mix, "/", policy), func(b *testing.B) {
				for b.Loop() {
					if _, err := s.simulate(b.Context(), newRun(mix, policy, Friction{}, 10_000, 1), nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
