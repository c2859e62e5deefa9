import "./leave-marks";
