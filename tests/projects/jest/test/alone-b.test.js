require("./leave-marks");
