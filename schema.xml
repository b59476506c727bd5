<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="9" failures="0" disabled="0" errors="0" time="0.002" timestamp="2026-12-25T05:07:41.504" name="AllTests">
  <testsuite name="BlockKey" tests="5" failures="0" disabled="0" skipped="0" errors="0" time="0.001" timestamp="2026-12-25T05:07:41.504">
    <testcase name="OnlyFullBlocksHaveKeys" file="/work/main/tests/schema/block_key_test.cpp" line="22" status="run" result="completed" time="0.001" timestamp="2026-12-25T05:07:41.504" classname="BlockKey" />
    <testcase name="ExtendingEqualsHashingAll" file="/work/main/tests/schema/block_key_test.cpp" line="27" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="BlockKey" />
    <testcase name="AChangedTokenChangesItsBlockAndAllAfter" file="/work/main/tests/schema/block_key_test.cpp" line="33" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="BlockKey" />
    <testcase name="ScopeAndSaltSeparateChains" file="/work/main/tests/schema/block_key_test.cpp" line="43" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="BlockKey" />
    <testcase name="MatchesPythonsHashlib" file="/work/main/tests/schema/block_key_test.cpp" line="49" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="BlockKey" />
  </testsuite>
  <testsuite name="Json" tests="3" failures="0" disabled="0" skipped="0" errors="0" time="0." timestamp="2026-12-25T05:07:41.506">
    <testcase name="ErrorsNameThePlace" file="/work/main/tests/schema/json_test.cpp" line="13" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="Json" />
    <testcase name="ErrorsNameTheSource" file="/work/main/tests/schema/json_test.cpp" line="23" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="Json" />
    <testcase name="NullIsAbsentAndOrderSurvives" file="/work/main/tests/schema/json_test.cpp" line="32" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="Json" />
  </testsuite>
  <testsuite name="JsonWriter" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="0." timestamp="2026-12-25T05:07:41.506">
    <testcase name="TextSurvivesARoundTrip" file="/work/main/tests/schema/json_test.cpp" line="39" status="run" result="completed" time="0." timestamp="2026-12-25T05:07:41.506" classname="JsonWriter" />
  </testsuite>
</testsuites>
