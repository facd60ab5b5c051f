package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"kproxy/internal/record"
)

// byCluster groups topics. One without a name stands for its cluster alone.
func byCluster(topics []record.Destination) map[string][]string {
	grouped := map[string][]string{}
	for _, t := range topics {
		grouped[t.Cluster] = append(grouped[t.Cluster], t.Topic)
	}
	for cluster, names := range grouped {
		slices.Sort(names)
		grouped[cluster] = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	return grouped
}

// askEach asks the clusters at the same time. It returns answers and errors by cluster.
func askEach[T any](topics map[string][]string, ask func(cluster string, topics []string) (T, error)) (map[string]T, map[string]error) {
	answers, errs := map[string]T{}, map[string]error{}
	var mu sync.Mutex
	var tasks sync.WaitGroup
	for cluster, names := range topics {
		tasks.Go(func() {
			answer, err := ask(cluster, names)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs[cluster] = err
			} else {
				answers[cluster] = answer
			}
		})
	}
	tasks.Wait()
	return answers, errs
}

func firstError(errs map[string]error) error {
	if clusters := slices.Sorted(maps.Keys(errs)); len(clusters) > 0 {
		return fmt.Errorf("cluster %s: %w", clusters[0], errs[clusters[0]])
	}
	return nil
}

// endOffsets reads each topic's end offsets, trying until ctx ends.
func (m *Member) endOffsets(ctx context.Context, topics []record.Destination) (map[record.Destination][]int64, error) {
	answers, errs := askEach(byCluster(topics), func(cluster string, topics []string) (ends map[string][]int64, err error) {
		err = retry(ctx, func() error {
			ends, err = m.opts().Kafka.EndOffsets(ctx, cluster, topics)
			return err
		})
		return ends, err
	})
	if err := firstError(errs); err != nil {
		return nil, fmt.Errorf("not every leader gave its end offset: %w", err)
	}
	ends := map[record.Destination][]int64{}
	for _, t := range topics {
		ends[t] = answers[t.Cluster][t.Topic]
	}
	return ends, nil
}
