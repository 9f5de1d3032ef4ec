// Package namespaces tracks which budget pays for the workloads in each namespace.
package namespaces

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
)

// Budgets is safe for concurrent use.
type Budgets struct {
	api     *kubeapi.Client
	budgets kubeapi.Table[string]
}

// Start watches the namespaces until the context ends.
func Start(ctx context.Context, api *kubeapi.Client) *Budgets {
	b := &Budgets{api: api}
	kubeapi.Fill(ctx, api, &b.budgets, kubeapi.Source{Resource: kubeapi.Namespaces}, budgetOf, func(kubeapi.Name) {})
	return b
}

func budgetOf(namespace *corev1.Namespace) string {
	return strings.TrimSpace(cmp.Or(namespace.Annotations[keys.Budget], namespace.Labels[keys.Budget]))
}

// Of returns a namespace's budget, which is empty if it names none.
func (b *Budgets) Of(ctx context.Context, namespace string) (string, error) {
	if budget, found := b.budgets.Get(kubeapi.Name{Name: namespace}); found {
		return budget, nil
	}
	return b.Fresh(ctx, namespace)
}

// Fresh is Of for a namespace that may have changed a moment ago.
func (b *Budgets) Fresh(ctx context.Context, name string) (string, error) {
	namespace := &corev1.Namespace{}
	err := b.api.Get(ctx, kubeapi.Namespaces, kubeapi.Ref{Name: name}, namespace)
	return budgetOf(namespace), err
}
