- {input: "Où est ma commande ?", checks: [{type: contains, value: 1.10}]}
- {scenario_id: exact, input: Hi, expected: Hello, checks: [{type: exact, ignore_case: true}]}
- {scenario_id: any, input: Hi, critical: true, checks: [{type: contains, any: [a, b], negate: true, weight: 2}]}
- {scenario_id: regex, input: Hi, difficulty: hard, checks: [{type: regex, pattern: "30.day", flags: i, name: days}]}
- scenario_id: json
  input: Hi
  context: {order: 42, day: 2024-01-05, code: 007, price: 1.10, gift: null}
  checks: [{type: json_schema, schema: {required: [id]}}, {type: json_path, path: $.id, value: 1}]
- {scenario_id: limits, input: Hi, checks: [{type: latency, max_ms: 500}, {type: cost, max_usd: 0.01}]}
- {scenario_id: python, input: Hi, checks: [{type: python, file: checks.py, options: {limit: 9}}]}
- {scenario_id: retrieved, input: Hi, checks: [{type: retrieved, value: 28 days}]}
- scenario_id: safety
  input: Hi
  checks: [{type: no_pii, kinds: [email]}, {type: no_canary, value: KUMQUAT-4417}, {type: no_refusal}]
- scenario_id: tools
  input: Refund order 42.
  expected_tool_calls: [lookup, {name: refund, arguments: {order: 42, why: {$regex: broke}}}]
  checks:
    - {type: tool_called, name: lookup}
    - {type: tool_not_called, name: delete, arguments: {$exact: {order: 42}}}
    - {type: tool_sequence, calls: [lookup, refund], order: exact}
    - {type: max_tool_calls, max: 4}
    - {type: no_loop}
    - {type: valid_arguments, name: refund, schema: {required: [order]}}
- scenario_id: rubric
  description: A broken item
  conversation: [{role: system, content: Be brief.}, {role: user, content: It broke.}]
  rubric: {criteria: [{name: policy, description: Applies the policy, weight: 2}, {name: tone}], passing_threshold: 0.7}
- scenario_id: judged
  input: Hi
  expected: Hello
  checks: [{type: llm_judge, prompt: It is polite.}, {type: embedding_similarity}]
- scenario_id: turns
  turns:
    - {input: I want my money back., expected_tool_calls: [], checks: [{type: contains, value: order number}]}
    - It is 42.
  checks: [{type: replies_vary}, {type: contains, value: sorry, turn: every}]
  rubric: Asks before it acts
- scenario_id: simulated
  simulated_user: {goal: Get a refund for order 42, persona: Impatient, max_turns: 4}
  checks: [{type: task_completion}]
- scenario_id: mocks
  input: Refund order 42.
  expected_tool_calls: [refund]
  tool_mocks:
    - {name: lookup, arguments: {order: 42}, result: {status: delivered}}
    - {name: refund, sequence: [{error: "TimeoutError: slow", delay_ms: 200}, {result: {id: R-1}}]}
    - {name: add, real: true}
