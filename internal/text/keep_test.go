package text

import (
	"fmt"
	"testing"
)

func TestHeadAndTail(t *testing.T) {
	head, tail, all := Head{Limit: 3}, Tail{Limit: 3}, ""
	for _, part := range []string{"", "ab", "c", "d", "efg", "h", "ijklmnopq", ""} {
		fmt.Fprint(&head, part)
		fmt.Fprint(&tail, part)
		all += part
		kept, cut := min(len(all), 3), len(all) > 3
		if head.String() != all[:kept] || head.Cut != cut {
			t.Errorf("the head of %q is %q, cut: %v", all, &head, head.Cut)
		}
		if tail.String() != all[len(all)-kept:] || tail.Cut != cut {
			t.Errorf("the tail of %q is %q, cut: %v", all, &tail, tail.Cut)
		}
	}
}
